"""Megatron-LM's indexed dataset: bare ids in a .bin file, and an .idx file with a sequence for each document."""

import struct
from collections.abc import Iterator, Mapping

import numpy as np

from tokpipe.exports.formats.base import DataFile, Format, MakeCompanion, Request

INDEX_MAGIC = b"MMIDIDX\0\0"
INDEX_VERSION = 1
DTYPE_CODES = {"uint16": 8, "int32": 4}
_NUMBERS_PER_WRITE = 1 << 20


class Megatron(Format):
    """One pair of files for each split, or numbered pairs if --file-tokens is given."""

    file_name = "{split}.bin"
    hint = "--train-data-path {folder}/train"
    wide_dtype = "<i4"
    file_tokens = None

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.settings.file_tokens:
            self.file_name = "{split}_{number:05}.bin"
            self.hint = "--train-data-path {folder}/train_00000 and the others"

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
