"""SHIM"""

from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.shard_writer import ROW_GROUP_TOKENS as ROW_GROUP_TOKENS  # SHIM

flat_ids = flat_values  # SHIM
