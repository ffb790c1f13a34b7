"""Megatron-LM's indexed dataset: bare ids in a .bin file, and an .idx file with a sequence for each document."""

import shlex
import struct
from collections.abc import Iterator, Mapping

import numpy as np

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.exports.formats.base import DataFile, Finished, Format, MakeCompanion, Request
from tokpipe.exports.split_names import TRAIN, VAL
from tokpipe.settings.urls import is_url

INDEX_MAGIC = b"MMIDIDX\0\0"
INDEX_VERSION = 1
DTYPE_CODES = {"uint16": 8, "int32": 4}
_NUMBERS_PER_WRITE = 1 << 20
_MOST_LISTED_FILES = 20  # more are given as a range, which the shell expands


class Megatron(Format):
    """One pair of files for each split, or numbered pairs if --file-tokens is given."""

    file_name = "{split}.bin"
    trainer_stores = ("s3://",)
    wide_dtype = "<i4"
    file_tokens = None

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.settings.file_tokens:
            self.file_name = "{split}_{number:05}.bin"

    def instructions(self, export: Finished) -> list[str]:
        lines = ["# Megatron-LM", f"--train-data-path {_prefixes(export, TRAIN)}"]
        lines.append(f"--valid-data-path {_prefixes(export, VAL)}" if export.files[VAL] else "--eval-iters 0")
        tokenizer = export.path(TOKENIZER)
        if is_url(export.folder):
            lines += ["--no-mmap-bin-files", "--object-storage-cache-path index-cache", "--data-cache-path data-cache"]
            lines.append(f"# Empty those two folders after each export. Download {tokenizer} to {TOKENIZER}.")
            tokenizer = TOKENIZER
        lines += ["--tokenizer-type HuggingFaceTokenizer", f"--tokenizer-model {shlex.quote(tokenizer)}"]
        if export.marks.eos_id is None:
            return [*lines, "# The documents have no EOS, so --reset-position-ids and its kin would find no ends."]
        return [*lines, "# To keep documents apart, add --reset-position-ids --reset-attention-mask --eod-mask-loss"]

    def cache_folders(self, data_file: str) -> list[str]:
        return [f"{_prefix(data_file)}/cache"]

    def companions(self) -> Mapping[str, MakeCompanion]:
        return {".idx": self._index}

    def _index(self, file: DataFile) -> Iterator[bytes]:
        """Yield a header, each sequence's length, each one's byte offset, and the documents' bounds in sequences."""
        sequences = file.documents
        bounds = file.documents + 1
        yield INDEX_MAGIC + struct.pack("<QBQQ", INDEX_VERSION, DTYPE_CODES[self.dtype.name], sequences, bounds)
        for batch in file.batches():
            yield batch.lengths.astype("<i4").tobytes()
        for batch in file.batches():
            yield (batch.starts * self.dtype.itemsize).tobytes()
        for first in range(0, bounds, _NUMBERS_PER_WRITE):
            yield np.arange(first, min(first + _NUMBERS_PER_WRITE, bounds), dtype="<i8").tobytes()


def _prefix(data_file: str) -> str:
    return data_file.removesuffix(".bin")


def _prefixes(export: Finished, split: str) -> str:
    """Return the words of a command line that name all of a split's files."""
    files = export.files[split]
    if len(files) > _MOST_LISTED_FILES:
        return shlex.quote(export.path(f"{split}_")) + f"{{00000..{len(files) - 1:05}}}"
    return shlex.join(export.path(_prefix(file)) for file in files)
