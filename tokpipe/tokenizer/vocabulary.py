"""A tokenizer's entries: the bytes that each id stands for, and the tokens that have a role."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokpipe.kernels.buffers import padded
from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.tokenizer.errors import BadTokenizerError

if TYPE_CHECKING:
    import pyarrow as pa

Token = TypeVar("Token", str, bytes)

_USUAL_EOS = re.compile(
    r"</s>|(<[|｜]?|\[)?(eos|eod|end[_▁]?of[_▁]?(text|sentence|document))([|｜]?>|\])?", re.IGNORECASE
)
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]  # by byte: the name of the token that stands in for it
_MOST_16_BIT_IDS = 1 << 16


class AddedToken(NamedTuple):
    """A token that is matched in the text before the text is split."""

    text: str
    id: int
    special: bool = True  # matched only on request
    normalized: bool = False  # matched after the text is normalized
    lstrip: bool = False  # takes the white space before it along
    rstrip: bool = False  # takes the white space after it along
    single_word: bool = False  # is not matched beside a letter, a digit or the like

    @property
    def strips(self) -> bool:
        return self.lstrip or self.rstrip


class EntryBytes(NamedTuple):
    """The bytes of all entries, end to end. Id `i` stands for `data[offsets[i]:offsets[i + 1]]`, empty if unused."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def from_list(cls, entries: Sequence[bytes]) -> "EntryBytes":
        sizes = np.fromiter(map(len, entries), np.int64, len(entries))
        offsets = np.zeros(len(entries) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        return cls(np.frombuffer(b"".join(entries), np.uint8), offsets)

    @property
    def vocab_size(self) -> int:
        return len(self.offsets) - 1

    def sizes(self) -> NDArray[np.int64]:
        """Return the number of bytes of each id."""
        return np.diff(self.offsets)

    def entry(self, token_id: int) -> bytes:
        """Return the bytes of one id."""
        return self.data[self.offsets[token_id] : self.offsets[token_id + 1]].tobytes()

    def find(self, entry: bytes) -> NDArray[np.intp]:
        """Return the ids that stand for exactly these bytes, in order."""
        ids = np.flatnonzero(self.sizes() == len(entry))
        for place, byte in enumerate(entry):
            if not len(ids):
                break
            ids = ids[self.data[self.offsets[ids] + place] == byte]
        return ids

    def as_arrow(self) -> "pa.Array":
        """Return a binary array, by id, that shares this memory."""
        import pyarrow as pa

        validity = None
        memory = [validity, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_binary(), self.vocab_size, memory)


class EntryPlaces(NamedTuple):
    """How much of a text each id takes up."""

    sizes: NDArray[np.int64]  # in bytes
    characters: NDArray[np.int64]  # that have their first byte in it
    starts_within: NDArray[np.bool_]  # whether its own first byte is a later one of a character


@dataclass(frozen=True)
class Vocabulary:
    """What each id of a tokenizer stands for, whatever its model."""

    entry_bytes: EntryBytes
    special: dict[str, int]  # the id of each special token
    unknown_id: int | None = None
    eos: str | None = None  # a configuration may name one that the vocabulary lacks
    bos: str | None = None  # what the tokenizer's own template or library puts before a text

    @property
    def size(self) -> int:
        return self.entry_bytes.vocab_size

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds every id."""
        return np.dtype(np.uint16 if self.size <= _MOST_16_BIT_IDS else np.uint32)

    @cached_property
    def entries(self) -> "pa.Array":
        """The bytes of each id, as an Arrow array."""
        return self.entry_bytes.as_arrow()

    @cached_property
    def padded_entry_bytes(self) -> EntryBytes:
        """The entries as the kernel that decodes takes them."""
        return EntryBytes(padded(self.entry_bytes.data), self.entry_bytes.offsets)

    @cached_property
    def entry_places(self) -> EntryPlaces:
        data, offsets = self.entry_bytes
        begins = np.append(data[: offsets[-1]] & 0xC0 != 0x80, True)
        begun_before = np.append(0, np.cumsum(begins))[offsets]
        return EntryPlaces(np.diff(offsets), np.diff(begun_before), ~begins[offsets[:-1]])

    @cached_property
    def eos_id(self) -> int | None:
        return None if self.eos is None else self.id_of(self.eos)

    @cached_property
    def bos_id(self) -> int | None:
        return None if self.bos is None else self.id_of(self.bos)

    @cached_property
    def end_of_text_id(self) -> int | None:
        """The id of the token that is named as the end of a text. A chat model's EOS is another."""
        name = known_eos(self.special)
        return None if name is None else self.special[name]

    def special_name(self, token_id: int) -> str | None:
        """Return the special token that has an id, or None for an ordinary one."""
        return next((name for name, special_id in self.special.items() if special_id == token_id), None)

    def shown(self, token_id: int | None) -> str:
        """Return a BOS or an EOS as a message names it."""
        return "none" if token_id is None else f"{self.text_of(token_id)} (id {token_id})"

    def text_of(self, token_id: int) -> str:
        """Return a token as --eos would name it."""
        return self.special_name(token_id) or self.entry_bytes.entry(token_id).decode(errors="replace")

    def id_of(self, token: str) -> int | None:
        """Return the id of a special token, or of a text that is one entry."""
        if token in self.special:
            return self.special[token]
        if not token:
            return None
        matches = self.entry_bytes.find(token.encode(errors="surrogatepass"))
        # The last match, as SentencePiece lists its fallback for a byte before the piece that spells the same.
        return int(matches[-1]) if len(matches) else None

    def bytes_of(self, ids: ArrayLike) -> bytes:
        """Return the bytes of some ids, end to end."""
        from tokpipe.text.arrays import buffers

        data, _ = buffers(self.entries.take(np.asarray(ids, np.int64)))
        return data.tobytes()


def known_eos(special: Iterable[str]) -> str | None:
    """Return the first of some special tokens that has a usual name for the end of a text."""
    for token in special:
        if _USUAL_EOS.fullmatch(token):
            return token
    return None


def whole_characters(entry: bytes) -> str | None:
    """Return an entry's text, or None if it is not whole characters."""
    try:
        return entry.decode()
    except UnicodeDecodeError:
        return None


def piece_bytes(piece: str) -> bytes:
    """Return what a piece stands for by SentencePiece's conventions, in which `<0x0A>` is a byte and `▁` a space."""
    if byte := _BYTE_PIECE.fullmatch(piece):
        return bytes.fromhex(byte[1])
    return piece.replace("▁", " ").encode()


def list_by_id(tokens: list[Token], ids: list[Any], unused: Token, may_share: bool = False) -> list[Token]:
    """Check the ids that a file gives its tokens. Return a list with each token at its id, and `unused` between.

    If tokens `may_share` an id, the first of them stands there.
    """
    if not ids:
        raise BadTokenizerError("has no tokens")
    if set(map(type, ids)) != {int} or min(ids) < 0:
        token = next(token for token, id in zip(tokens, ids, strict=True) if type(id) is not int or id < 0)
        raise BadTokenizerError(f"gives {token!r} an id that is not a whole number of 0 or more")
    if max(ids) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has ids past the limit of {LARGEST_VOCABULARY:,}")
    id_array = np.fromiter(ids, np.int64, len(ids))
    if np.array_equal(id_array, np.arange(len(ids))):
        return list(tokens)
    uses = np.bincount(id_array)
    if uses.max() > 1 and not may_share:
        raise BadTokenizerError(f"gives the id {uses.argmax()} to two tokens")
    used_ids, first_places = np.unique(id_array, return_index=True)
    by_id = np.full(len(uses), unused, object)
    by_id[used_ids] = np.fromiter(tokens, object, len(tokens))[first_places]
    return list(by_id.tolist())
