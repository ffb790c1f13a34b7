"""A byte-level BPE model, whichever file it came from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray


class AddedToken(NamedTuple):
    """Matched in the text before it is split. A special one is matched only on request."""

    text: str
    id: int
    special: bool


@dataclass(frozen=True)
class Model:
    split: str
    spellings: NDArray[Any]  # id t stands for the bytes spellings[offsets[t]:offsets[t + 1]]; none, if unused
    offsets: NDArray[Any]
    byte_ids: NDArray[Any]
    merges: NDArray[Any]  # rows of left, right and result, by rank
    added: tuple[AddedToken, ...]


class BadTokenizerError(Exception):
    """The message completes a sentence that starts with the file's name."""
