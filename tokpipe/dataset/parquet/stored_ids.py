"""Reading back the ids that parquet.py wrote, a page at a time."""

import bisect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from tokpipe.dataset.parquet.thrift import decode, read_varint
from tokpipe.dataset.parquet.writer import DICTIONARY_PAGE, GROUP, PLAIN, Struct, checksum


class StoredIds:
    """A column chunk, of which only the pages that are asked for are decoded. Damage raises OSError, as in Arrow."""

    def __init__(self, chunk: bytes, count: int, dtype: Any) -> None:
        self._inflate, self._dictionary = zstandard.ZstdDecompressor().decompress, np.zeros(0, dtype)
        self._stored, self._decoded = list[tuple[Struct, memoryview]](), dict[int, list[NDArray[Any]]]()
        content, i = memoryview(chunk), 0
        with _noticing_damage():
            while i < len(content):
                header, i = decode(content, i)
                stored, i = content[i : i + header[3]], i + max(0, header[3])
                if header[1] == DICTIONARY_PAGE:
                    self._dictionary = np.frombuffer(self._content(header, stored), np.uint32).astype(dtype)
                else:
                    self._stored.append((header, stored))
            sizes = [header[5][1] for header, _ in self._stored]
            if sum(sizes) != count:  # a header counts an empty list as one entry
                sizes = [sum(map(len, self._runs(k))) for k in range(len(sizes))]
            self._bounds = [0, *itertools.accumulate(sizes)]
        if self._bounds[-1] != count:
            raise OSError(f"a row group has {self._bounds[-1]:,} ids, not {count:,}")

    def between(self, start: int, stop: int) -> NDArray[Any]:
        ids, start, stop = np.empty(stop - start, self._dictionary.dtype), int(start), int(stop)
        with _noticing_damage():
            for k in range(bisect.bisect(self._bounds, start) - 1, bisect.bisect_left(self._bounds, stop)):
                first = self._bounds[k]
                for run in self._runs(k):
                    if first < stop and start < first + len(run):
                        some, done = run[max(0, start - first) : stop - first], max(0, first - start)
                        ids[done : done + len(some)] = self._dictionary.take(some) if run.itemsize == 2 else some
                    first += len(run)
                if first != self._bounds[k + 1]:
                    raise OSError("a page has another number of ids than its header says")
        return ids

    def _content(self, header: Struct, stored: memoryview) -> memoryview:
        if checksum(stored) != header[4]:
            raise OSError("a page's checksum is wrong")
        return memoryview(self._inflate(stored))

    def _runs(self, k: int) -> list[NDArray[Any]]:
        """A page's places in the dictionary, of 16 bits; or its ids, of 32."""
        if k not in self._decoded:
            page = self._content(*self._stored[k])
            for _ in range(2):  # the levels
                page = page[4 + int.from_bytes(page[:4], "little") :]
            is_plain = self._stored[k][0][5][2] == PLAIN
            self._decoded[k] = [np.frombuffer(page, np.uint32)] if is_plain else list(_unpack(page))
        return self._decoded[k]


def _unpack(page: memoryview) -> Iterator[NDArray[Any]]:
    i = 1
    while i < len(page):
        run, i = read_varint(page, i)
        yield (places := np.frombuffer(page, np.uint16, GROUP * (run >> 1) if run & 1 else 1, i))
        i += places.nbytes


@contextmanager
def _noticing_damage() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError, zstandard.ZstdError):
        raise OSError("a page is damaged") from None
