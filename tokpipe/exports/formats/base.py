"""What an export asks of a format. The defaults give numbered files of bare ids. All numbers are little-endian."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.exports.index import read_index
from tokpipe.exports.metadata import SplitMetadata
from tokpipe.settings.exporting import FILE_TOKENS, Exporting
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer

NARROW_DTYPE = np.dtype("<u2")  # every format stores ids so, if all of the tokenizer's fit

FlatColumns = dict[str, NDArray[Any]]  # by the name of a token column, its values with the documents end to end


class Request(NamedTuple):
    """What is to be exported, and where to."""

    settings: Exporting
    folder: Location
    tokenizer: Tokenizer
    bos_id: int | None  # that starts each document of the dataset
    eos_id: int | None  # that ends each


class TokenBatch(NamedTuple):
    """Consecutive tokens on their way into a file."""

    columns: FlatColumns  # every token column of the dataset, all of one length
    document_starts: NDArray[np.int64]  # the places among these tokens where a document begins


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

    A subclass sets `file_name` and `hint`, and overrides what else is particular to it. Its `__init__` raises
    UsageError for a request that the format cannot meet.
    """

    # A data file's name, with the fields {split} and {number}. It starts with the split, by which a listing knows it.
    file_name: str
    # A line for the trainer's configuration, with the fields {folder} and {dtype}.
    hint: str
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
        is_narrow = request.tokenizer.dtype.itemsize == NARROW_DTYPE.itemsize
        self.dtype: np.dtype[Any] = NARROW_DTYPE if is_narrow else np.dtype(self.wide_dtype)
        if request.settings.file_tokens:
            self.file_tokens = request.settings.file_tokens

    def rearrange(self, columns: FlatColumns) -> FlatColumns:
        """Return the tokens of some whole documents as they are to be stored. Each document keeps its length."""
        return columns

    @contextlib.contextmanager
    def writer(self, file: BinaryIO, tokens: int) -> Iterator[WriteBatch]:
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
    def read_ids(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any], recipe: Recipe) -> NDArray[Any]:
        """Read the ids from `start` to `stop` back from a newly opened data file."""
        return read_bare_ids(file, start, stop, dtype)


def read_bare_ids(file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any], header_bytes: int = 0) -> NDArray[Any]:
    """Read some ids from a file that holds nothing else after its header."""
    file.seek(header_bytes + start * dtype.itemsize)
    return np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype)
