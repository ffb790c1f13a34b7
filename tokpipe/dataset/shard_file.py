"""SHIM"""

from typing import BinaryIO

from tokpipe.dataset.layout import layout_of
from tokpipe.dataset.shard_reader import ShardReader


class ShardFile(ShardReader):  # SHIM
    def __init__(self, raw: BinaryIO) -> None:
        super().__init__(raw, layout_of(1, "uint32"))
