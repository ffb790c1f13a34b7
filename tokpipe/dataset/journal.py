"""SHIM"""

from tokpipe.dataset.state.journal import Journal as Journal  # SHIM
from tokpipe.dataset.state.receipts import Receipts as Receipts  # SHIM
