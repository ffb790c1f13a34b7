"""rejected.jsonl: the file, record number and reason of each record that was skipped."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tokpipe.corpus.books import Rejection
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.settings.corpus import UNNAMED
from tokpipe.storage.owners import REJECTED


def rejected_lines(
    rejections: Iterable[Rejection], line_counts: Iterable[tuple[Span, int]], corpus: str = UNNAMED
) -> Iterator[bytes]:
    """Yield the lines of rejected.jsonl.

    `line_counts` has the number of lines in each span that was read, which turn a position in a span into a line of
    its source.
    """
    lines_before = _lines_before_spans(line_counts)
    for rejection in rejections:
        row = {"file": rejection.source, "record": rejection.position, "reason": rejection.reason}
        before = lines_before.get((rejection.source, rejection.start)) if rejection.start else 0
        if before is None:  # a sample of a huge file has not counted the lines that it jumped over
            row["counted_from_byte"] = rejection.start
        else:
            row["record"] = before + rejection.position
        if corpus != UNNAMED:
            row["corpus"] = corpus
        yield json.dumps(row).encode() + b"\n"


def _lines_before_spans(line_counts: Iterable[tuple[Span, int]]) -> dict[tuple[str, int], int]:
    """Return how many lines come before each span, by its source's name and its start."""
    lines_before = {}
    lines_so_far: Counter[str] = Counter()
    for span, lines in sorted(line_counts):
        name = span.source.name
        lines_before[name, span.start] = lines_so_far[name]
        lines_so_far[name] += lines
    return lines_before


@dataclass
class ScanLog:
    """The spans that a scan read and the records that it rejected, for a verb that keeps no journal."""

    rejections: list[Rejection] = field(default_factory=list)
    spans: list[tuple[Span, SpanFacts]] = field(default_factory=list)

    def lines(self, corpus: str) -> Iterator[bytes]:
        in_order = sorted(self.rejections, key=lambda one: (one.source, one.start, one.position))
        return rejected_lines(in_order, [(span, facts.lines) for span, facts in self.spans], corpus)


def rejected_file(scan_logs: Mapping[str, ScanLog]) -> dict[str, Iterator[bytes]]:
    """Return the content of rejected.jsonl by its name, or no file if none of some corpora had a record rejected."""
    lines = [scan_log.lines(corpus) for corpus, scan_log in scan_logs.items() if scan_log.rejections]
    return {REJECTED: itertools.chain.from_iterable(lines)} if lines else {}
