"""What every format has in common: a file yields chunks of whole records, and a chunk parses on any worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

import pyarrow as pa

from tokpipe.corpus.kept import RawColumn, RawValue
from tokpipe.corpus.listing import Source
from tokpipe.corpus.signs import Sign
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.parse.framing import PLAIN, TOO_DEEP, TOO_LONG, Frames, make_frames
from tokpipe.kernels.parse.json_framing import MAX_DEPTH
from tokpipe.settings import Corpus
from tokpipe.settings.sizes import format_size
from tokpipe.text.decoding import UNDECODABLE

if TYPE_CHECKING:
    from tokpipe.corpus.generated_ids import LastingIds

SMALL_CHUNK = 1 << 15  # bytes that Python parses sooner than a fast path gets started
WHOLE_FILE = "file"  # the `position_noun` of a file that is one record


class BadRecordError(Exception):
    """A record cannot be read. The message gives the cause, and the remedy where it is not simply to mend it."""

    def __init__(self, reason: str, *, fatal: bool = False, may_hold_for_all: bool = False) -> None:
        super().__init__(reason)
        self.fatal = fatal  # the records after it cannot be told apart, so skipping would lose them
        self.may_hold_for_all = may_hold_for_all  # the file's other records are likely to be as bad


class Example(NamedTuple):
    """A conversation or a pair, as the text that a model is given. Its places count characters."""

    text: str
    trained: list[tuple[int, int]]  # the start and end of each stretch that is trained on
    as_text: list[int]  # where special tokens start that are to stay text
    signs: list[str]  # the kind of each that it shows
    prose: str  # some of its own words, without the template's


class Document(NamedTuple):
    """One good record. A label that is missing is None or empty."""

    text: str
    id: str | None = None
    lang: str | None = None
    repaired: int = 0  # lone surrogates in the text that became U+FFFD
    kept: Sequence[RawValue] = ()  # for each kept field, unless the format has no fields
    example_values: Mapping[str, Any] | None = None  # in place of a text, by field: what an example is made from
    example: Example | None = None  # once it is made


class Columns(NamedTuple):
    """Good records, as Arrow arrays of large strings. A label that is missing is null or empty."""

    text: pa.Array
    id: pa.Array
    lang: pa.Array
    kept: Sequence[RawColumn] = ()  # for each kept field, unless the format has no fields


class Parser(Protocol):
    """A format's two ways to parse a chunk. It is pickled with the chunk."""

    position_noun: str  # what a position counts, for messages: "line", "row", ...

    def parse_all(self, chunk: "Chunk") -> Columns | None:
        """Return all records at once, by the fast path; or None if there is any doubt, which `parse_one` settles."""

    def parse_one(self, chunk: "Chunk", index: int) -> Document:
        """Return one record, or raise BadRecordError."""


@dataclass
class Chunk:
    """Whole records that follow each other in a source, found but not yet parsed."""

    source: Source
    parser: Parser
    data: Any  # UTF-8, unless the parser has a form of its own
    frames: Frames  # where each record is in the data. For Parquet and Arrow, only their lengths hold
    start: int  # the stored offset that positions count from: 0, or the start of a range of lines
    first_position: int  # of the data's first line or row
    size: int  # in bytes, decompressed. For Parquet and Arrow, of the text alone
    stored: int = 0  # bytes of the file that were read for it
    signs: tuple[Sign, ...] = ()  # that its reader has found since the chunk before
    offset: int | None = None  # of the data in the stored file, if it is from a range of lines
    lasting_ids: "LastingIds | None" = None  # if it is read for a dataset
    needs_ids: bool = True  # to be generated for the records that have none

    @classmethod
    def without_records(cls, source: Source) -> "Chunk":
        """Return a chunk that serves only to carry signs. It is never parsed."""
        return cls(source, cast(Parser, None), b"", make_frames(0), start=0, first_position=1, size=0)

    @property
    def record_count(self) -> int:
        return len(self.frames.starts)

    @property
    def positions(self) -> Array:
        """The number of each record's line or row, from 1 at `start`."""
        return self.frames.lines + self.first_position

    @property
    def is_plain(self) -> bool:
        """Whether framing found nothing odd in any record, so that the fast path may be tried."""
        return bool((self.frames.marks == PLAIN).all())

    @property
    def is_small(self) -> bool:
        """Whether a fast path would be slower than parsing each record."""
        return self.size < SMALL_CHUNK

    def check_limits(self, index: int, corpus: Corpus) -> None:
        """Raise BadRecordError if a record is too large or too deeply nested to be parsed."""
        mark = self.frames.marks[index]
        if mark == TOO_LONG:
            limit = format_size(corpus.max_document_size)
            raise BadRecordError(f"the record is larger than the limit of {limit} (--max-document-size raises it)")
        if mark == TOO_DEEP:
            raise BadRecordError(f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels")

    def decode_record(self, index: int) -> str:
        """Return a record as the file spells it, or raise BadRecordError if it is not UTF-8."""
        raw = self.data[self.frames.starts[index] : self.frames.ends[index]]
        try:
            return str(raw, "utf-8")
        except UnicodeDecodeError as error:
            if raw.startswith(UNDECODABLE, error.start):
                raise BadRecordError(
                    "it holds bytes that are not valid in the file's encoding (--encoding names another)"
                ) from None
            raise BadRecordError(
                f"byte {error.start + 1:,} (0x{raw[error.start]:02X}) is not valid UTF-8 "
                "(give --encoding if the file has another encoding)"
            ) from None


def is_valid_text(strings: pa.Array) -> bool:
    """Return whether a string array that was made from unchecked bytes holds only UTF-8."""
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
