"""What can be kept of a large source that has changed only after some point, as when it is appended to."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tokpipe.corpus.formats.table import stated_format
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, SpanFacts, Unit, cut_as_before
from tokpipe.corpus.streams.stream import HEAD_SIZE
from tokpipe.dataset.manifest import BlockResult, PlannedUnit
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError
from tokpipe.storage.locations import open_source

_READ_ALIKE_AT_ANY_SIZE = ("jsonl", "text")  # any other format's details are guessed from a file's head


class Heads:
    """What a plan keeps of the sources that have changed, and so what is left to read of each."""

    def __init__(self, corpus: Corpus, shard_size: int) -> None:
        self._corpus = corpus
        self._shard_size = shard_size
        # By the source's name:
        self._old_spans: dict[str, list[Span]] = defaultdict(list)
        self._kept_until: dict[str, int] = {}  # the offset before which its ranges are kept
        self._kept_blocks: dict[str, list[BlockResult]] = {}  # if it is read from its start, and has only grown

    def note_dropped(self, span: Span) -> None:
        """Note how an earlier run cut a source."""
        self._old_spans[span.source.name].append(span)

    def forget_dropped(self, names: Iterable[str]) -> None:
        for name in names:
            self._old_spans.pop(name, None)

    def keep_ranges(self, unchanged: Sequence[PlannedUnit]) -> list[PlannedUnit]:
        """Keep and return the units that still hold, given those at a source's start whose bytes are as they were."""
        kept = _unchanged_ranges(unchanged, self._corpus)
        if kept:
            last_span = kept[-1].spans[0]
            self._kept_until[last_span.source.name] = last_span.stop
        return kept

    def keep_blocks(
        self, units: Sequence[PlannedUnit], grown: Source, still_holds: Callable[[BlockResult], bool]
    ) -> None:
        """Keep the blocks of a source that has only grown, if the first of its units read it all."""
        if any(units[0].lines):
            return
        if len(units) == 1 and len(self.spans_to_read(grown)) > 1:  # it may now be read as ranges
            return
        self._kept_blocks[grown.name] = list(filter(still_holds, _unchanged_blocks(units[0], grown, self._corpus)))

    def names(self) -> set[str]:
        """Return the sources of which anything is kept."""
        return self._kept_until.keys() | {name for name, kept in self._kept_blocks.items() if kept}

    def spans_to_read(self, source: Source) -> list[Span]:
        # Under the first rules, a generated id counts from the start of its span.
        keeps_starts = source.name in self._kept_until or self._corpus.has_first_rules
        old_spans = self._old_spans.get(source.name, []) if keeps_starts else []
        spans = cut_as_before(source, self._corpus, self._shard_size, old_spans)
        return [span for span in spans if span.start >= self._kept_until.get(source.name, 0)]

    def kept_blocks(self, unit: Unit) -> list[BlockResult]:
        """Return the blocks, as they are stored, that a new unit need not write."""
        first, *others = unit.spans
        return [] if others or first.start else self._kept_blocks.get(first.source.name, [])


def _unchanged_ranges(unchanged: Sequence[PlannedUnit], corpus: Corpus) -> list[PlannedUnit]:
    """Return the units that still hold, given those at a source's start whose bytes are as they were.

    A line belongs to the range that it starts in, and may end in any later one. So a range holds if another line starts
    in the unchanged bytes after it. Only a source that was read as ranges of lines has its lines counted.
    """
    with_lines = [index for index, planned in enumerate(unchanged) if planned.lines[0]]
    if not with_lines:
        return []
    last_span = unchanged[-1].spans[0]
    if not _is_read_as_before(last_span.source, last_span.stop, corpus):
        return []
    return list(unchanged[: with_lines[-1]])


def _unchanged_blocks(planned: PlannedUnit, grown: Source, corpus: Corpus) -> list[BlockResult]:
    """Return the blocks that still hold of a unit that read all of a source from its start, which has since grown.

    Chunks and blocks are cut by the bytes before them alone, so that is all blocks but the last.
    """
    stated = stated_format(grown.name, corpus)
    if stated is None or stated.needs_random_access or not planned.is_done:
        return []
    blocks = planned.results_in_order()[:-1]
    totals = itertools.chain.from_iterable(result.language_totals().values() for result in blocks)
    text_size = sum(total.bytes for total in totals)
    if not blocks or not _is_read_as_before(grown, text_size, corpus) or not _ends_lines_with_lf(grown, corpus):
        return []
    return blocks


def _is_read_as_before(source: Source, unchanged_size: int, corpus: Corpus) -> bool:
    stated = stated_format(source.name, corpus)
    return unchanged_size >= HEAD_SIZE or (stated is not None and stated.name in _READ_ALIKE_AT_ANY_SIZE)


def _ends_lines_with_lf(source: Source, corpus: Corpus) -> bool:
    """Return whether a source's first lines end in LF or CRLF. A CR alone ends them only until an LF is appended."""
    # These load the readers, which a run with nothing to do is spared.
    from tokpipe.corpus.formats.reader import OpenSpan
    from tokpipe.corpus.streams.opening import open_text

    with open_source(source.path) as file:
        try:
            head = open_text(OpenSpan(file, Span.whole(source), corpus, HEAD_SIZE, SpanFacts()), is_json=True).head
        except DamagedError:  # reading it will say so
            return False
    whole_lines, line_feed, _ = head.rpartition(b"\n")
    return bool(line_feed) and b"\r" not in (whole_lines + line_feed).replace(b"\r\n", b"")
