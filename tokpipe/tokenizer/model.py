"""What a tokenizer file defines, whichever kind it is."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.settings.verbs import LARGEST_VOCABULARY
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split

_EOS = re.compile(r"</s>|(<[|｜]?|\[)?(eos|eod|end[_▁]?of[_▁]?(text|sentence|document))([|｜]?>|\])?", re.IGNORECASE)


class BadTokenizerError(Exception):
    """The message completes a sentence that starts with the file's name."""


class AddedToken(NamedTuple):
    """Matched in the text before it is split. A special one is matched only on request."""

    text: str
    id: int
    special: bool = True
    normalized: bool = False  # matched after the text is normalized
    lstrip: bool = False  # takes the white space before it along
    rstrip: bool = False


class Spellings(NamedTuple):
    """Id `t` stands for the bytes `data[offsets[t]:offsets[t + 1]]`; for none, if it is unused."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, tokens: Sequence[bytes]) -> "Spellings":
        offsets = np.zeros(len(tokens) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, tokens), np.int64, len(tokens)), out=offsets[1:])
        return cls(np.frombuffer(bytearray().join(tokens), np.uint8), offsets)

    def as_arrow(self) -> pa.Array:
        parts = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_binary(), len(self.offsets) - 1, parts)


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


def known_eos(special: Iterable[str]) -> str | None:
    return next(filter(_EOS.fullmatch, special), None)


def by_id(tokens: list[Any], ids: list[Any], gap: Any) -> list[Any]:
    """A list with each token at its id."""
    if set(map(type, ids)) != {int} or min(ids) < 0:
        raise BadTokenizerError("has no tokens, or an id that is not a whole number")
    if max(ids) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has ids past the limit of {LARGEST_VOCABULARY:,}")
    numbers = np.fromiter(ids, np.int64, len(ids))
    uses = np.bincount(numbers)
    if uses.max() > 1:
        raise BadTokenizerError(f"gives the id {uses.argmax()} to two tokens")
    listed = np.full(len(uses), gap, object)
    listed[numbers] = np.fromiter(tokens, object, len(tokens))
    return list(listed.tolist())
