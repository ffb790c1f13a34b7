"""What an export asks of a format. The defaults give numbered files of bare ids. All numbers are little-endian."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.parquet.writer import Writable
from tokpipe.errors import UsageError
from tokpipe.exports.excerpts import Excerpt, FlatColumns, TokenBatch
from tokpipe.exports.index import INDEX_SCHEMA, read_index
from tokpipe.exports.metadata import SplitMetadata
from tokpipe.settings.exporting import FILE_TOKENS, Exporting
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.describing import Marks

NARROW_DTYPE = np.dtype("<u2")  # every format stores ids so, if all of the tokenizer's fit


class Request(NamedTuple):
    """What is to be exported, and where to."""

    settings: Exporting
    folder: Location
    tokenizer: Tokenizer
    added: Marks  # that encoding gave each document
    marks: Marks  # those, or else what most documents have in their own text
    has_mask: bool = False  # which its documents then have as a token column


class Finished(NamedTuple):
    """A finished export, as far as its trainer must be told of it."""

    folder: str  # in full
    files: Mapping[str, list[str]]  # the names of the data files, by split
    vocab_size: int
    marks: Marks
    has_pad_token: bool

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"


def quoted(text: str) -> str:
    """Return a text as a string of Python or of YAML."""
    return json.dumps(text, ensure_ascii=False)


WriteBatch = Callable[[TokenBatch], object]


class DocumentBatch(NamedTuple):
    """Consecutive documents of a data file."""

    rows: pa.Table  # as the index has them
    lengths: NDArray[np.int64]
    ends: NDArray[np.int64]  # in tokens, from the start of the file's first document

    @property
    def starts(self) -> NDArray[np.int64]:
        return self.ends - self.lengths


@dataclass(frozen=True)
class DataFile:
    """A finished file of tokens, as far as its companion files describe it."""

    documents: int
    tokens: int
    index_files: list[Location]

    def batches(self) -> Iterator[DocumentBatch]:
        """Yield the documents that start in the file, in order."""
        tokens_before = 0
        for path in self.index_files:
            for rows in read_index(path):
                lengths = rows["tokens"].to_numpy().astype("<i8")
                yield DocumentBatch(rows, lengths, ends=tokens_before + np.cumsum(lengths))
                tokens_before += int(lengths.sum())


MakeCompanion = Callable[[DataFile], Iterable[bytes]]


class Format:
    """A trainer's way to store tokens, set up for one export. It is sent to the workers, so it keeps no tokenizer.

    A subclass has a `file_name` and `instructions`, and overrides what else is particular to it. Its `__init__`
    raises UsageError for a request that the format cannot meet.
    """

    # A data file's name, with the fields {split} and {number}. It starts with the split, by which a listing knows it.
    file_name: str
    # What a row is, for the card of a format that Hugging Face's `datasets` can load.
    about_rows: str | None = None
    # How the URLs start that its trainer can read from.
    trainer_stores: tuple[str, ...] = ()
    # Whether it can store a loss mask. That is in the data files, unless each has a file of this name beside it.
    carries_mask = False
    mask_file_name: str | None = None
    index_schema: pa.Schema = INDEX_SCHEMA
    # The type of ids, if some are past 65,535.
    wide_dtype = "<u4"
    # About how many tokens go into a file, unless --file-tokens is given. None asks for one file for each split.
    # Workers write into that side by side, so it can hold nothing but bare ids.
    file_tokens: int | None = FILE_TOKENS
    # Whether a document may begin in one file and end in the next.
    documents_straddle_files = False
    # Files are cut at multiples of this many tokens.
    row_length = 1
    # What becomes of a split's last row if it is short: it is dropped, or else the writer pads it.
    drops_short_row = False
    # Whether to warn if no documents were held out.
    trainer_needs_validation = False
    # The name by which the files refer to the tokenizer, if they do. When it changes, they are written anew.
    tokenizer_name: str | None = None

    def __init__(self, request: Request) -> None:
        self.has_mask = request.has_mask
        if self.has_mask and not self.carries_mask:
            raise UsageError(
                f"--format {request.settings.format} cannot carry a loss mask, so prompts would be trained on too. "
                "Give --format hf, packed or olmo."
            )
        is_narrow = request.tokenizer.dtype.itemsize == NARROW_DTYPE.itemsize
        self.dtype: np.dtype[Any] = NARROW_DTYPE if is_narrow else np.dtype(self.wide_dtype)
        if request.settings.file_tokens:
            self.file_tokens = request.settings.file_tokens

    def instructions(self, export: Finished) -> list[str]:
        """Return the lines to paste into the trainer's configuration. A remark among them starts with #."""
        raise NotImplementedError

    def cache_folders(self, data_file: str) -> list[str]:
        """Return the folders in which the trainer keeps what it has worked out from a data file."""
        return []

    def load_kernels(self) -> None:
        """Load the kernels that writing calls, so that workers that are forked later have them."""

    @classmethod
    def stored_marks(cls, bos_id: int | None, eos_id: int | None) -> Marks:
        """Return the ids that a stored document starts and ends with."""
        return Marks(bos_id, eos_id)

    def arranged(self, excerpts: Iterable[Excerpt]) -> Iterable[Excerpt]:
        """Return the tokens of one file in the order in which they are to be stored."""
        return excerpts

    def rearrange(self, columns: FlatColumns) -> FlatColumns:
        """Return the tokens of some whole documents as they are to be stored. Each document keeps its length."""
        return columns

    @contextlib.contextmanager
    def writer(self, file: Writable, tokens: int) -> Iterator[WriteBatch]:
        """Give a function that appends a batch to a data file.

        `tokens` is how many will come: exactly if documents straddle files, and otherwise to within a document.
        """
        yield lambda batch: file.write(self.ids_of(batch).data)

    def ids_of(self, batch: TokenBatch) -> NDArray[Any]:
        """Return a batch's ids in the type that the files have."""
        return batch.columns[INPUT_IDS].astype(self.dtype, copy=False)

    def companions(self) -> Mapping[str, MakeCompanion]:
        """Return what makes each file that stands beside a data file, by the suffix that replaces the data file's."""
        return {}

    def remark(self, split: SplitMetadata) -> str:
        """Return what to add to the line of the log that sums up a split."""
        return ""

    @classmethod
    def read_ids(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Read the ids from `start` to `stop` back from a newly opened data file."""
        return read_bare_ids(file, start, stop, dtype)

    @classmethod
    def read_mask(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Read some of the loss mask back, from its own file if there is one. `dtype` is that of the mask."""
        return read_bare_ids(file, start, stop, dtype)


def read_bare_ids(file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any], header_bytes: int = 0) -> NDArray[Any]:
    """Read some ids from a file that holds nothing else after its header."""
    file.seek(header_bytes + start * dtype.itemsize)
    return np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype)
