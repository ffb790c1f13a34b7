"""What each trainer reads. All numbers are little-endian."""

import csv
import gzip
import io
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

LLMC_HEADER = 1024
LLMC_LIMIT = 2**31 - 1


class DataFile(NamedTuple):
    """What a file beside a file of ids is made from."""

    documents: Callable[[], Iterable[pa.Table]]  # tokens, id, source and record of each, in order
    rows: int
    tokens: int
    dtype: np.dtype[Any]
    tokenizer: str


def _lengths(file: DataFile) -> Iterator[Any]:
    return (table["tokens"].to_numpy().astype("<i8") for table in file.documents())


def _ends(file: DataFile) -> Iterator[tuple[Any, Any]]:
    """Each document's length, and where it ends."""
    passed = 0
    for lengths in _lengths(file):
        yield lengths, passed + np.cumsum(lengths)
        passed += int(lengths.sum())


def _megatron_index(file: DataFile) -> Iterator[bytes]:
    yield b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8 if file.dtype.itemsize == 2 else 4, file.rows, file.rows + 1)
    yield from (lengths.astype("<i4").tobytes() for lengths in _lengths(file))
    yield from (((ends - lengths) * file.dtype.itemsize).tobytes() for lengths, ends in _ends(file))
    for first in range(0, file.rows + 1, 1 << 20):
        yield np.arange(first, min(first + (1 << 20), file.rows + 1), dtype="<i8").tobytes()


def _datatrove_index(file: DataFile) -> Iterator[bytes]:
    return (ends.astype("<u8").tobytes() for _, ends in _ends(file))


def _datatrove_metadata(file: DataFile) -> Iterator[bytes]:
    power = min(4, (len(str(file.tokens)) - 1) // 3)
    readable = f"{file.tokens / 1000**power:.3g} {['', 'k', 'M', 'G', 'T'][power]}T"
    yield f"{file.tokenizer}|{file.dtype.itemsize}\n{file.tokens}\n{readable}".encode(errors="surrogateescape")


def _olmo_metadata(file: DataFile) -> Iterator[bytes]:
    """A gzip member for each batch. Its reader goes by lines, so no field holds a line break."""
    for table, (lengths, ends) in zip(file.documents(), _ends(file), strict=True):
        ids, sources = (map(_on_one_line, table[name].to_pylist()) for name in ("id", "source"))
        rows = zip((ends - lengths).tolist(), ends.tolist(), ids, sources, table["record"].to_pylist(), strict=True)
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        yield gzip.compress(text.getvalue().encode(), 1, mtime=0)


def _on_one_line(field: str) -> str:
    field = re.sub("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]", lambda found: ascii(found[0])[1:-1], field)
    return re.sub(r"^(?=\s*[=+\-@])", "'", field)  # so that no spreadsheet runs it


def llmc_header(tokens: int, dtype: np.dtype[Any]) -> bytes:
    magic, version = (20240520, 1) if dtype.itemsize == 2 else (20240801, 7)
    return struct.pack("<3i", magic, version, tokens).ljust(LLMC_HEADER, b"\0")


@dataclass(frozen=True)
class Format:
    name: str  # of a file of ids, from its split and number
    wide: str | None  # the type of ids past 65,535
    hint: str  # the line of the trainer's configuration
    whole_documents: bool = True  # none straddles two files
    file_tokens: int | None = 100_000_000  # None for one file
    beside: Mapping[str, Callable[[DataFile], Iterable[bytes]]] = field(default_factory=dict)  # by suffix


FORMATS = {
    "megatron": Format(
        "{split}.bin", "<i4", "--train-data-path {folder}/train", file_tokens=None, beside={".idx": _megatron_index}
    ),
    "nanogpt": Format("{split}.bin", None, "--dataset={folder}", file_tokens=None),
    "llmc": Format("{split}_{number:05}.bin", "<u4", '-i "{folder}/train_*.bin"', whole_documents=False),
    "datatrove": Format(
        "{split}/{number:05}.ds",
        "<u4",
        "dataset_folder: {folder}/train",
        beside={".ds.index": _datatrove_index, ".ds.metadata": _datatrove_metadata},
    ),
    "olmo": Format(
        "{split}_{number:05}.npy",
        "<u4",
        'NumpyFSLDatasetConfig.glob("{folder}/train_*.npy", dtype="{dtype}", ...)',
        beside={".csv.gz": _olmo_metadata},
    ),
    "packed": Format(
        "{split}_{number:05}.parquet",
        "<u4",
        'load_dataset("parquet", data_files="{folder}/train_*.parquet")',
        whole_documents=False,
    ),
}
MEGATRON_IN_FILES = replace(
    FORMATS["megatron"], name="{split}_{number:05}.bin", hint="--train-data-path {folder}/train_00000 and the others"
)
