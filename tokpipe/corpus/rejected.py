"""rejected.jsonl: the file, record number and reason of each record that was skipped."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tokpipe.corpus.books import Rejection
from tokpipe.corpus.plan import Findings, Span

REJECTED = "rejected.jsonl"


def rejected_lines(rejections: Iterable[Rejection], ranges: Iterable[tuple[Span, int]]) -> Iterator[bytes]:
    """`ranges` has the lines in each span that was read, which turn a position in a range into a line of the file."""
    before: dict[tuple[str, int], int] = {}
    passed: Counter[str] = Counter()
    for span, lines in sorted(ranges):
        before[span.source.name, span.start] = passed[span.source.name]
        passed[span.source.name] += lines
    for source, position, reason, start in rejections:
        row = {"file": source, "record": before.get((source, start), 0) + position, "reason": reason}
        # A sample of a huge file has not counted the lines that it jumped over.
        yield json.dumps(row if (source, start) in before else row | {"counted_from_byte": start}).encode() + b"\n"


@dataclass
class Skipped:
    """Collects them for a verb that keeps no journal."""

    rejections: list[Rejection] = field(default_factory=list)
    read: list[tuple[Span, Findings]] = field(default_factory=list)

    def files(self) -> dict[str, Iterator[bytes]]:
        in_order = sorted(self.rejections, key=lambda one: (one.source, one.start, one.position))
        ranges = [(span, found.lines) for span, found in self.read]
        return {REJECTED: rejected_lines(in_order, ranges)} if in_order else {}
