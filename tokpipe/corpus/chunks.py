"""What every format has in common: a file yields chunks of whole records, and a chunk parses on any worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from tokpipe.corpus.listing import Source
from tokpipe.kernels.jit import Array
from tokpipe.kernels.parse.framing import PLAIN, TOO_DEEP, TOO_LONG, Frames
from tokpipe.kernels.parse.json_framing import MAX_DEPTH
from tokpipe.settings import Corpus
from tokpipe.settings.fields import format_size

FEW = 1 << 15  # bytes that Python parses sooner than the fast path gets started
REPLACED = b"\xed\xb3\xbf"  # stands for bytes that a file's encoding has no character for; not valid UTF-8


class BadRecordError(Exception):
    """The message gives the cause, and the remedy where it is not simply to mend the record."""

    def __init__(self, reason: str, fatal: bool = False) -> None:
        super().__init__(reason)
        self.fatal = fatal  # the records after it cannot be told apart, so skipping would lose them


class Record(NamedTuple):
    text: str
    id: str | None = None
    lang: str | None = None
    repaired: int = 0


class Columns(NamedTuple):
    """Good records, as Arrow arrays of large strings. A label that is missing is null or empty."""

    text: pa.Array
    id: pa.Array
    lang: pa.Array


class Parser(Protocol):
    noun: str  # what a position counts

    def columns(self, chunk: "Chunk") -> Columns | None:
        """All records at once; None if there is any doubt, which `record` then settles."""

    def record(self, chunk: "Chunk", index: int) -> Record: ...


@dataclass
class Chunk:
    source: Source
    parser: Parser
    data: Any
    frames: Frames
    start: int  # the stored offset that positions count from
    first: int  # the position of line 0
    size: int  # bytes, decompressed
    stored: int = 0  # bytes of the file that were read for it

    @property
    def positions(self) -> Array:
        return self.frames.lines + self.first

    @property
    def is_plain(self) -> bool:
        return bool((self.frames.marks == PLAIN).all())

    def raw(self, index: int) -> Any:
        return self.data[self.frames.starts[index] : self.frames.ends[index]]

    def check_limits(self, index: int, corpus: Corpus) -> None:
        if self.frames.marks[index] == TOO_LONG:
            raise too_long(corpus)
        if self.frames.marks[index] == TOO_DEEP:
            raise BadRecordError(f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels")


def too_long(corpus: Corpus) -> BadRecordError:
    limit = format_size(corpus.max_document_size)
    return BadRecordError(f"the record is larger than the limit of {limit} (--max-document-size raises it)")


def decode(raw: Any) -> str:
    try:
        return str(raw, "utf-8")
    except UnicodeDecodeError as error:
        if raw[error.start : error.start + len(REPLACED)] == REPLACED:
            raise BadRecordError("it holds bytes that are not valid in the file's encoding") from None
        raise BadRecordError(
            f"byte {error.start + 1:,} (0x{raw[error.start]:02X}) is not valid UTF-8 "
            "(give --encoding if the file has another encoding)"
        ) from None


def is_valid(array: pa.Array) -> bool:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def wanted_fields(corpus: Corpus) -> tuple[str, str, str | None]:
    """The names of the text, id and language fields."""
    labelled_otherwise = corpus.lang or corpus.lang_from_path
    return corpus.text_field, corpus.id_field or "id", corpus.lang_field or (None if labelled_otherwise else "lang")


def no_such_field(name: str, found: Iterator[str] | list[str]) -> str:
    names = [repr(field[:60]) for field in found]
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"there is no field {name!r}; the fields found are {listed or 'none'} (--text-field chooses one)"


def match_name(name: str, names: list[str]) -> int | None:
    """The column that is called so: exactly, or else but for case and surrounding blanks."""
    for fold in (str, lambda text: text.strip().casefold()):
        matches = [index for index, other in enumerate(names) if fold(other) == fold(name)]
        if len(matches) > 1:
            raise BadRecordError(f"{len(matches)} columns are called {name!r}; rename all but one", fatal=True)
        if matches:
            return matches[0]
    return None
