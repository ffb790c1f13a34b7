"""The id of a document that has none of its own: `source:position`, or `source@offset:position`.

The position counts from 1 at the offset, or else at the file's start. Where a large file is cut into ranges depends on
its size, so in a dataset the offset is not that of the range: see `LastingIds`.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.chunks import Chunk
from tokpipe.corpus.plan import Span
from tokpipe.corpus.streams.lines import count_lines_before
from tokpipe.kernels.arrays import Array


@dataclass
class LastingIds:
    """Ids for a range of lines that do not depend on where its file is cut, and so stay when the file grows.

    A record that starts within `uncut_size` has its line's number, as it had while the file was small enough to be read
    whole. Any later one counts from its own offset, so that no worker has to count more lines than that size holds.
    """

    span: Span
    uncut_size: int

    @functools.cached_property
    def lines_before(self) -> int:
        return count_lines_before(self.span.source.path, self.span.start)


class _Run(NamedTuple):
    """The ids of some records that follow each other. Each is a number between two texts."""

    prefix: str
    numbers: Array
    suffix: str = ""


def generated_ids(chunk: Chunk) -> pa.Array:
    """Return an id for each record of a chunk."""
    return pa.concat_arrays([_as_array(run) for run in _runs(chunk)])


def generated_id_list(chunk: Chunk) -> list[str]:
    """Return the same as a list, which for a small chunk takes less time than calling Arrow."""
    return [f"{run.prefix}{number}{run.suffix}" for run in _runs(chunk) for number in run.numbers.tolist()]


def _runs(chunk: Chunk) -> list[_Run]:
    name = chunk.source.name
    lasting = chunk.lasting_ids
    if lasting is None or chunk.offset is None:
        return [_Run(f"{name}@{chunk.start}:" if chunk.start else f"{name}:", chunk.positions)]
    offsets = chunk.offset + chunk.frames.starts
    numbered = offsets.searchsorted(lasting.uncut_size)
    by_offset = _Run(f"{name}@", offsets[numbered:], ":1")
    if not numbered:
        return [by_offset]
    return [_Run(f"{name}:", lasting.lines_before + chunk.positions[:numbered]), by_offset]


def _as_array(run: _Run) -> pa.Array:
    before, after, separator = (pa.scalar(text, pa.large_string()) for text in (run.prefix, run.suffix, ""))
    return pc.binary_join_element_wise(before, pa.array(run.numbers).cast(pa.large_string()), after, separator)
