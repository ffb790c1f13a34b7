"""Cutting the input into units of work. The plan depends on the files and one size, never on the workers."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tokpipe.corpus.listing import Source, format_of
from tokpipe.settings import Corpus
from tokpipe.storage import compression

INFLATION = 4  # a guess that only shapes units: one that turns out larger is cut into blocks as it is read
PARQUET_INFLATION = 2


class Span(NamedTuple):
    """The records that start between two offsets of a file as it is stored."""

    source: Source
    start: int
    stop: int
    windows: tuple[tuple[int, int], ...] = ()  # for a sample: only these ranges, or as much from the file's start

    @property
    def size(self) -> int:
        return sum(stop - start for start, stop in self.windows) if self.windows else self.stop - self.start

    @property
    def estimate(self) -> int:
        """Its likely size after decompression."""
        name = self.source.name.lower()
        if name.endswith(compression.SUFFIXES):
            return self.size * INFLATION
        return self.size * (PARQUET_INFLATION if format_of(name) == "parquet" else 1)


@dataclass
class Findings:
    """What reading a span told, beside its records."""

    lines: int = 0  # of a range of lines; positions in later ranges count on from them
    stored: int = 0  # bytes of the file that were read
    digest: str | None = None  # of the span as it is stored; worked out if this is not None
    from_start: bool = False  # a sample had to make do with the start of the file, or of its row groups
    notes: list[str] = field(default_factory=list)


class Unit(NamedTuple):
    number: int
    spans: tuple[Span, ...]

    @property
    def size(self) -> int:
        return sum(span.size for span in self.spans)

    @property
    def estimate(self) -> int:
        return sum(span.estimate for span in self.spans)

    def __str__(self) -> str:
        more = f" and {len(self.spans) - 1:,} more files" if len(self.spans) > 1 else ""
        return self.spans[0].source.name + more


def whole(source: Source) -> Span:
    return Span(source, 0, source.size)


def plan_units(sources: Iterable[Source], corpus: Corpus, size: int, first: int = 0) -> list[Unit]:
    return pack((span for source in sources for span in _spans(source, corpus, size)), size, first)


def pack(spans: Iterable[Span], size: int, first: int = 0) -> list[Unit]:
    """Small files share a unit. A part of a file has one to itself, so that it is redone only with that file."""
    packs: list[list[Span]] = []
    room = -1
    for span in spans:
        is_part = span.stop - span.start < span.source.size
        estimate = 0 if is_part else span.estimate
        if is_part or estimate > room:
            packs.append([])
            room = -1 if is_part else size
        packs[-1].append(span)
        room -= estimate
    return [Unit(number, tuple(spans)) for number, spans in enumerate(packs, first)]


def _spans(source: Source, corpus: Corpus, size: int) -> Iterator[Span]:
    """By name alone, as opening a million files would take hours. If one cannot be entered after all, its first span
    reads it whole."""
    parts = math.ceil(whole(source).estimate / size)
    kind = corpus.input_format or format_of(source.name) if parts > 1 else None
    by_line = kind != "text" or corpus.text_unit == "line"
    if (
        parts <= 1
        or kind in ("csv", "tsv", "arrow")
        or not by_line
        or source.name.lower().endswith(compression.SUFFIXES)
    ):
        parts = 1
    points = sorted({source.size * part // parts for part in range(parts)})
    yield from (Span(source, start, stop) for start, stop in zip(points, [*points[1:], source.size], strict=True))
