"""Reading back the lists of integers that our own writer stored, a page at a time."""

import bisect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import DTypeLike, NDArray

from tokpipe.dataset.parquet.spec import (
    BIT_PACKED_GROUP,
    LENGTH_BYTES,
    DataPageHeader,
    Encoding,
    PageHeader,
    PageType,
    page_checksum,
)
from tokpipe.dataset.parquet.thrift import read_struct, read_varint


class _DataPage(NamedTuple):
    num_values: int
    encoding: int
    checksum: int
    compressed: memoryview


class Indexed(NamedTuple):
    """Values as they are stored: value `i` is `dictionary[indices[i]]`."""

    dictionary: NDArray[Any]
    indices: NDArray[np.uint16]


class PageReader:
    """The values of one row group's column of lists, of which only the pages that are asked for are decoded.

    `stored` is the column as the file has it, and `count` its number of values. Damage raises OSError, as in Arrow.
    """

    def __init__(self, stored: bytes, count: int, dtype: DTypeLike) -> None:
        self._decompressor = zstandard.ZstdDecompressor()
        self._dictionary: NDArray[Any] = np.zeros(0, dtype)
        self._pages: list[_DataPage] = []
        self._runs_by_page: dict[int, list[NDArray[Any]]] = {}
        with _reporting_damage():
            self._find_pages(memoryview(stored))
            sizes = [page.num_values for page in self._pages]
            if sum(sizes) != count:  # a header counts an empty list as one value
                sizes = [sum(map(len, self._runs(number))) for number in range(len(sizes))]
            self._page_bounds = [0, *itertools.accumulate(sizes)]
        if self._page_bounds[-1] != count:
            raise OSError(f"a row group has {self._page_bounds[-1]:,} ids, not {count:,}")

    def between(self, start: int, stop: int) -> NDArray[Any]:
        """Return the values from `start` to `stop`, counted through all the lists."""
        start = int(start)  # NumPy's integers are slow to compare
        stop = int(stop)
        values = np.empty(stop - start, self._dictionary.dtype)
        first_page = bisect.bisect_right(self._page_bounds, start) - 1
        end_page = bisect.bisect_left(self._page_bounds, stop)
        with _reporting_damage():
            for number in range(first_page, end_page):
                self._copy_from_page(number, start, stop, values)
        return values

    def indexed(self, starts: NDArray[np.int64], stops: NDArray[np.int64]) -> Indexed | None:
        """Return all the values, of which only those in some ranges are filled in. None if there is no dictionary."""
        if any(page.encoding == Encoding.PLAIN for page in self._pages) or not len(self._dictionary):
            return None
        indices = np.empty(self._page_bounds[-1], np.uint16)
        with _reporting_damage():
            for number, (start, stop) in enumerate(itertools.pairwise(self._page_bounds)):
                if start < stop and ((starts < stop) & (start < stops)).any():
                    np.concatenate(self._runs(number), out=indices[start:stop])
                    if indices[start:stop].max() >= len(self._dictionary):
                        raise OSError("a page has an index past its dictionary")
        return Indexed(self._dictionary, indices)

    def _find_pages(self, stored: memoryview) -> None:
        """Read every page's header, and decode the dictionary."""
        position = 0
        while position < len(stored):
            header, position = read_struct(stored, position)
            size = max(0, header[PageHeader.COMPRESSED_PAGE_SIZE])  # a damaged one must not lead backwards
            compressed = stored[position : position + size]
            position += size
            checksum = header[PageHeader.CRC]
            if header[PageHeader.TYPE] == PageType.DICTIONARY_PAGE:
                content = self._decompress(compressed, checksum)
                self._dictionary = np.frombuffer(content, np.uint32).astype(self._dictionary.dtype)
            else:
                data_header = header[PageHeader.DATA_PAGE_HEADER]
                num_values = data_header[DataPageHeader.NUM_VALUES]
                encoding = data_header[DataPageHeader.ENCODING]
                self._pages.append(_DataPage(num_values, encoding, checksum, compressed))

    def _copy_from_page(self, number: int, start: int, stop: int, out: NDArray[Any]) -> None:
        """Copy what a page has of the values from `start` to `stop` to its place in `out`."""
        has_indices = self._pages[number].encoding != Encoding.PLAIN
        run_start = self._page_bounds[number]
        for run in self._runs(number):
            run_stop = run_start + len(run)
            if run_start < stop and start < run_stop:
                wanted = run[max(0, start - run_start) : stop - run_start]
                place = max(0, run_start - start)
                out[place : place + len(wanted)] = self._dictionary.take(wanted) if has_indices else wanted
            run_start = run_stop
        if run_start != self._page_bounds[number + 1]:
            raise OSError("a page has another number of ids than its header says")

    def _runs(self, number: int) -> list[NDArray[Any]]:
        """Return a page's runs of 16-bit indices into the dictionary or, if it is plain, its 32-bit values as one."""
        if number not in self._runs_by_page:
            page = self._pages[number]
            content = self._decompress(page.compressed, page.checksum)
            content = _skip_levels(content)  # of repetition
            content = _skip_levels(content)  # of definition
            if page.encoding == Encoding.PLAIN:
                self._runs_by_page[number] = [np.frombuffer(content, np.uint32)]
            else:
                self._runs_by_page[number] = _index_runs(content)
        return self._runs_by_page[number]

    def _decompress(self, compressed: memoryview, checksum: int) -> memoryview:
        if page_checksum(compressed) != checksum:
            raise OSError("a page's checksum is wrong")
        return memoryview(self._decompressor.decompress(compressed))


def _skip_levels(content: memoryview) -> memoryview:
    size = int.from_bytes(content[:LENGTH_BYTES], "little")
    return content[LENGTH_BYTES + size :]


def _index_runs(content: memoryview) -> list[NDArray[Any]]:
    """Return the runs of indices in a page. Our writer's repeated runs are all of length one."""
    runs: list[NDArray[Any]] = []
    position = 1  # past the indices' width
    while position < len(content):
        head, position = read_varint(content, position)
        is_packed = head & 1
        count = BIT_PACKED_GROUP * (head >> 1) if is_packed else 1
        indices = np.frombuffer(content, np.uint16, count, position)
        runs.append(indices)
        position += indices.nbytes
    return runs


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """Turn whatever decoding damaged bytes may raise into OSError."""
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError, zstandard.ZstdError):
        raise OSError("a page is damaged") from None
