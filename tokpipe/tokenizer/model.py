"""What a tokenizer file defines, whichever kind it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes, known_eos
from tokpipe.tokenizer.vocabulary import list_by_id as by_id

__all__ = ["AddedToken", "BadTokenizerError", "Spellings", "by_id", "known_eos"]
Spellings = EntryBytes
Spellings.of = EntryBytes.from_list  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Model:
    """Byte-level BPE."""

    split: Split | Pattern
    spellings: Spellings
    entries: NDArray[Any]  # the ids that a piece can become; added tokens are not among them, unless it can
    byte_ids: NDArray[Any]  # -1 for a byte that has no token
    merges: NDArray[Any] | None  # rows of left, right and result, by rank; None if the ids are the ranks
    added: tuple[AddedToken, ...] = ()
    whole_pieces: bool = False  # a piece that spells an entry becomes it, whatever the merges say
    normalizers: tuple[str, ...] = ()
    prefix_space: bool = False

    @property
    def missing_bytes(self) -> list[int]:
        """Those that UTF-8 uses and the vocabulary lacks."""
        return [byte for byte in np.flatnonzero(self.byte_ids < 0).tolist() if byte < 0xC0 or 0xC1 < byte < 0xF5]

    @property
    def is_lossless(self) -> bool:
        drops = isinstance(self.split, Pattern) and not self.split.keeps_rest
        strips = any(token.lstrip or token.rstrip for token in self.added)
        return not (self.normalizers or self.prefix_space or self.missing_bytes or drops or strips)


class Library(Protocol):
    """Another library's tokenizer."""

    name: str

    def encode(self, text: str, allow_special: bool) -> Sequence[int]: ...

    def decode(self, ids: list[int]) -> str: ...


@dataclass(frozen=True)
class Definition:
    files: dict[str, bytes]  # what it was read from, under the names that it has in a folder
    fingerprint: str
    spellings: Spellings
    special: dict[str, int]
    model: Model | None = None
    library: Callable[[], Library] | None = None  # where the kernels will not do
    lacking: str = ""  # the feature that they lack
    eos: str | None = None  # where the file names it
    bos: str | None = None  # what the tokenizer's own template or library puts before a text
    unknown_id: int | None = None
    notes: list[str] = field(default_factory=list)
