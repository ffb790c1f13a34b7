"""--part I/N: independent processes that share one stored plan, and each encode their own units of it."""

import heapq
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from tokpipe.corpus.listing import Listing, Source
from tokpipe.corpus.plan import Unit
from tokpipe.dataset.manifest import Manifest, PlannedUnit
from tokpipe.dataset.state.journal import Journal
from tokpipe.dataset.state.receipts import apply_receipts
from tokpipe.encoding.plan import reading_conditions
from tokpipe.errors import UsageError
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus

_WHOLE_RUN_RECEIPTS = "[0-9]*"  # a run without --part gives its files of receipts no prefix


class Part(NamedTuple):
    """The value of --part."""

    number: int  # from 0
    of: int

    @property
    def receipt_prefix(self) -> str:
        return f"part-{self.number}-of-{self.of}-"


def share_of(part: Part, plan: Manifest, journal: Journal, listing: Listing, corpus: Corpus) -> Manifest:
    """Return a plan with only the units that are this part's to encode, and with what has been done of them."""
    units = _deal_units(plan, part)
    _refuse_other_conditions(units, corpus)
    units = _still_as_planned(units, plan, listing)
    apply_receipts(journal, units, _WHOLE_RUN_RECEIPTS)
    apply_receipts(journal, units, f"{part.receipt_prefix}*")
    return replace(plan, units=units)


def _deal_units(plan: Manifest, part: Part) -> list[PlannedUnit]:
    """Deal the largest units first, each to the part that has the least so far, and return those of one part.

    This depends on the stored plan alone, so all parts agree.
    """
    waiting = [planned for planned in plan.units if not planned.is_done]
    waiting.sort(key=lambda planned: (-planned.unit.estimated_size, planned.number))
    loads = [(0, number) for number in range(part.of)]  # a heap
    own = []
    for planned in waiting:
        load, number = loads[0]
        cost = planned.unit.estimated_size + 1  # so that empty units are shared out too
        heapq.heapreplace(loads, (load + cost, number))
        if number == part.number:
            own.append(planned)
    return own


def _refuse_other_conditions(units: list[PlannedUnit], corpus: Corpus) -> None:
    conditions = reading_conditions(corpus)
    for planned in units:
        if planned.conditions != conditions:
            raise UsageError(
                f"The plan was made with {planned.conditions}, and this part has {conditions}. Give all parts the same "
                "versions and flags, or run once without --part."
            )


def _still_as_planned(units: list[PlannedUnit], plan: Manifest, listing: Listing) -> list[PlannedUnit]:
    """Return the units whose sources are unchanged, under this process's paths. The rest wait for the last run."""
    sources = {source.name: source for source in listing.sources}
    unchanged = []
    changed_names: set[str] = set()
    for planned in units:
        if all(_is_unchanged(span.source, sources) for span in planned.spans):
            spans = tuple(span._replace(source=sources[span.source.name]) for span in planned.spans)
            unchanged.append(replace(planned, unit=Unit(planned.number, spans)))
        else:
            changed_names.update(span.source.name for span in planned.spans)
    left_over = sorted(changed_names) + sorted(sources.keys() - plan.source_names())
    if left_over:
        log.warning(
            "The input has changed since the plan was made. The run without --part will encode %s: %s",
            counted(len(left_over), "file"),
            some(left_over, 3),
        )
    return unchanged


def _is_unchanged(old: Source, sources: Mapping[str, Source]) -> bool:
    new = sources.get(old.name)
    return new is not None and new.size == old.size and new.mtime == old.mtime and new.lang == old.lang
