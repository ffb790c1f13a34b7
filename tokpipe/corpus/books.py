"""What became of every record: read = written + empty + rejected."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tokpipe.errors import InputError
from tokpipe.log import counted, log
from tokpipe.settings import Corpus

DEFAULT_SHARE, DEFAULT_COUNT = 0.01, 100


class Rejection(NamedTuple):
    source: str
    position: int  # from 1, in the range that starts at `start`
    reason: str
    start: int


@dataclass
class Books:
    read: int = 0
    written: int = 0
    empty: int = 0
    rejected: int = 0
    repaired: int = 0  # lone surrogates that became U+FFFD
    with_id: int = 0
    with_lang: int = 0
    longest: int = 0
    rejections: list[Rejection] = field(default_factory=list, repr=False)

    def counts(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if name != "rejections"}

    def add(self, other: "Books") -> None:
        """Add the counts. Of the rejections, only one is kept, as an example."""
        for name, value in other.counts().items():
            setattr(self, name, max(self.longest, value) if name == "longest" else getattr(self, name) + value)
        self.rejections = sorted(self.rejections + other.rejections[:1])[:1]

    def summary(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("read", "written", "empty", "rejected", "repaired")}

    def check_budget(self, corpus: Corpus, final: bool = True) -> None:
        """Fail past the budget. A share is judged at the end, so that the order of the work decides nothing."""
        budget = corpus.max_rejected
        if budget is not None and not budget.endswith("%"):
            allowed = float(budget)
        elif not final:
            return
        else:
            allowed = float(budget[:-1]) / 100 * self.read if budget else max(DEFAULT_COUNT, DEFAULT_SHARE * self.read)
        if self.rejected > allowed:
            raise InputError(
                f"{self.rejected:,} of the {counted(self.read, 'record')} read were rejected, which is past the "
                f"budget of {budget or '1% or 100 records'}.{self._example()} Mend the input or raise --max-rejected."
            )

    def close(self, corpus: Corpus) -> None:
        """Check the totals of a finished pass, and say what a user would want to know."""
        if self.read != self.written + self.empty + self.rejected:
            raise AssertionError(f"records went missing: {self}")
        self.check_budget(corpus)
        if not self.written:
            raise InputError(
                f"The input holds no text: {counted(self.read, 'record')}, {self.empty:,} empty and "
                f"{self.rejected:,} rejected.{self._example()} Check the files and --text-field."
            )
        if self.rejected:
            log.warning("Skipped %s.%s", counted(self.rejected, "bad record"), self._example())
        if self.repaired:
            log.warning("Replaced %s with U+FFFD.", counted(self.repaired, "lone surrogate"))
        for name, found in ((corpus.id_field, self.with_id), (corpus.lang_field, self.with_lang)):
            if name and not found:
                log.warning("No record has a value in the field %r. Check its name.", name)

    def _example(self) -> str:
        return "".join(f" One in {first.source}: {first.reason}." for first in self.rejections[:1])
