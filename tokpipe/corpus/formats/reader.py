"""What a format's module provides, and what it is given."""

from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from tokpipe.corpus.chunks import Chunk
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.settings import Corpus


class OpenSpan(NamedTuple):
    """A span that is to be read."""

    file: BinaryIO  # its source as it is stored, at offset 0
    span: Span
    corpus: Corpus
    chunk_size: int  # the bytes of text to aim for in each chunk
    facts: SpanFacts  # for the reader to fill in


def _no_kernels() -> None:
    pass


class Reader(NamedTuple):
    """How a format is read.

    `read` raises DamagedError or BadRecordError for a file that it cannot read. It may be given a span that starts
    midway even if its format cannot be entered there, as the planner goes by a file's name alone.
    """

    read: Callable[[OpenSpan], Iterator[Chunk]]
    load_kernels: Callable[[], None] = _no_kernels  # calls those that reading and parsing need, before workers fork


def limit_to_sample(opened: OpenSpan, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Yield the chunks of a file that is read from its start: for a sample, only as many stored bytes as its slots."""
    is_sample = bool(opened.span.slots)
    opened.facts.from_start = is_sample
    for chunk in chunks:
        yield chunk
        if is_sample and opened.facts.stored >= opened.span.size:
            return
