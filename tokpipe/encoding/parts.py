"""--part I/N: independent processes that share one plan, and each encode their own units of it."""

import heapq
from dataclasses import replace

from tokpipe.corpus.listing import Listing
from tokpipe.corpus.plan import Unit
from tokpipe.dataset.manifest import Manifest, Part
from tokpipe.errors import UsageError
from tokpipe.log import counted, log, some


def share_of(plan: Manifest, index: int, count: int) -> list[Part]:
    """The largest units first, each to the part with the least so far. It depends on the stored plan alone."""
    loads, own = [(0, k) for k in range(count)], []
    for size, _, part in sorted(
        (-part.unit.estimate, part.unit.number, part) for part in plan.parts if not part.is_done
    ):
        load, k = loads[0]
        heapq.heapreplace(loads, (load - size + 1, k))
        if k == index:
            own.append(part)
    return own


def as_listed(parts: list[Part], plan: Manifest, listing: Listing, reader: object) -> list[Part]:
    """Those whose files are still as they were planned, under this process's paths. The rest wait for the last run."""
    sources, current, changed = {source.name: source for source in listing.sources}, [], []
    for part in parts:
        if part.reader != reader:
            raise UsageError(
                f"The plan was made with {part.reader}, and this part has {reader}. Give all parts the same versions "
                "and flags, or run once without --part."
            )
        spans = tuple(span._replace(source=sources.get(span.source.name, span.source)) for span in part.unit.spans)
        olds = (span.source for span in part.unit.spans)
        if all(old.name in sources and old[2:] == new.source[2:] for old, new in zip(olds, spans, strict=True)):
            current.append(replace(part, unit=Unit(part.unit.number, spans)))
        else:
            changed.append(str(part.unit))
    new = sources.keys() - {span.source.name for part in plan.parts for span in part.unit.spans}
    if changed or new:
        log.warning(
            "The input has changed since the plan was made. The run without --part will encode %s: %s",
            counted(len(changed) + len(new), "file"),
            some([*changed, *sorted(new)], 3),
        )
    return current
