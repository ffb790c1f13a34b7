"""Inferring the type of each kept column from the first records of some sources.

Every shard needs the same columns, so this is done once, before any is written. The manifest keeps the result.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence

from tokpipe.corpus import kept
from tokpipe.corpus.batches import raw_kept_columns
from tokpipe.corpus.kept import RawColumn, fits_int64
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.corpus.reading import read_span
from tokpipe.settings import Corpus
from tokpipe.settings.keeping import ANY, BOOL, FLOAT, INT, JSON, STRING
from tokpipe.settings.sizes import KB, MB

EXAMINED_SIZE = 32 * MB  # of records, shared out among the sources
MOST_EXAMINED_SOURCES = 64
_CHUNK_SIZE = 256 * KB

_TYPE_OF_KIND = {kept.TEXT: STRING, kept.BOOLEAN: BOOL, kept.NESTED: JSON}  # the others are numbers


def infer_types(sources: Sequence[Source], corpus: Corpus) -> dict[str, str]:
    """Return the type of each kept column, by its name: the one that is stated, or else that of most values."""
    votes = {field.name: _Votes() for field in corpus.kept_fields}
    if not all(field.type for field in corpus.kept_fields):
        count = min(len(sources), MOST_EXAMINED_SOURCES)
        for number in range(count):
            source = sources[number * len(sources) // count]
            for columns in _first_values(source, corpus, EXAMINED_SIZE // count):
                for field_votes, column in zip(votes.values(), columns, strict=True):
                    field_votes.add(column)
    return {field.name: field.type or votes[field.name].winner() for field in corpus.kept_fields}


def _first_values(source: Source, corpus: Corpus, size: int) -> Iterator[Sequence[RawColumn]]:
    """Yield the kept fields of about the first `size` bytes of a source, a chunk at a time."""
    with contextlib.closing(read_span(Span.whole(source), corpus, _CHUNK_SIZE, SpanFacts(), examine=False)) as chunks:
        for chunk in chunks:
            if chunk.record_count:
                yield raw_kept_columns(chunk, corpus)
            size -= chunk.size
            if size <= 0:
                return


class _Votes:
    """Counts one field's values by their kinds."""

    def __init__(self) -> None:
        self._by_kind: Counter[int] = Counter()  # in the order in which the kinds are met
        self._has_huge_number = False  # such as a hash, which a float would round
        self._has_code = False  # such as 01234, among cells that look like numbers

    def add(self, column: RawColumn) -> None:
        texts, kinds = column.settled()
        self._by_kind.update(kinds[kinds != kept.MISSING].tolist())
        self._has_huge_number |= not fits_int64(texts.filter(kinds == kept.WHOLE_NUMBER)).all()
        self._has_code |= bool(fits_int64(texts.filter((kinds == kept.TEXT) & (column.kinds == kept.CELL))).any())

    def winner(self) -> str:
        """Return the type of most values, so that the odd ones are the bad records. A tie goes to the first."""
        if self._has_code or not self._by_kind:
            return STRING
        by_type: Counter[str] = Counter()
        for kind, count in self._by_kind.items():
            by_type[_TYPE_OF_KIND.get(kind) or self._type_of_numbers()] += count
        ((commonest, _),) = by_type.most_common(1)
        return commonest

    def _type_of_numbers(self) -> str:
        if kept.FRACTION in self._by_kind:
            return FLOAT
        return ANY if self._has_huge_number else INT
