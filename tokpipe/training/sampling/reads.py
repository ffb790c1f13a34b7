"""Choosing what the sampler reads of a corpus: all of it, or slots that are spread evenly over its bytes."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Listing, Source
from tokpipe.corpus.plan import Slot, Span, Unit, pack_units, plan_units
from tokpipe.corpus.rejected import ScanLog
from tokpipe.settings import Corpus, Training
from tokpipe.settings.corpus import Corpora
from tokpipe.settings.sizes import KB, MB
from tokpipe.training import defaults
from tokpipe.training.sampling.balance import allot
from tokpipe.training.sampling.strata import Mix

BLOCK_SIZE = 32 * MB
SLOTS_PER_BUDGET = 2048
SMALLEST_SLOT = 128 * KB
LARGEST_SLOT = 16 * MB


@dataclass(frozen=True)
class CorpusReads:
    """What the sampler reads of one corpus. Its first pass fills in `books` and `scan_log`."""

    name: str
    corpus: Corpus
    listing: Listing
    units: list[Unit]  # numbered on from those of the corpus before
    scan_log: ScanLog
    books: Books = field(default_factory=Books)


def plan_reads(
    corpora: Corpora, listings: Mapping[str, Listing], scan_logs: Mapping[str, ScanLog], mix: Mix, settings: Training
) -> list[CorpusReads]:
    """Plan the units that the sample is drawn from. The corpora share the read budget by their weights, or sizes."""
    sizes = {name: listing.size for name, listing in listings.items()}
    budgets = sizes
    budget = defaults.read_budget(settings)
    if sum(sizes.values()) > budget:
        budgets = allot(budget, mix or {name: size or 1 for name, size in sizes.items()}, sizes)
    planned = []
    next_unit = 0
    for name, corpus in corpora.items():
        units = _choose_units(listings[name], corpus, max(1, budgets[name]), settings.seed)
        units = [Unit(next_unit + unit.number, unit.spans) for unit in units]
        planned.append(CorpusReads(name, corpus, listings[name], units, scan_logs[name]))
        next_unit += len(units)
    return planned


def _choose_units(listing: Listing, corpus: Corpus, budget: int, seed: int) -> list[Unit]:
    if listing.size <= budget:
        return plan_units(listing.sources, corpus, BLOCK_SIZE)
    return pack_units(_drawn_spans(listing, budget, seed), BLOCK_SIZE)


def _drawn_spans(listing: Listing, budget: int, seed: int) -> Iterator[Span]:
    """Cut the sources into slots, draw as many as the budget buys, and yield a span for each source that has any.

    Every stored byte is as likely to be read as any other, so what is read shows the corpus's true shares.
    """
    slot_size = min(max(budget // SLOTS_PER_BUDGET, SMALLEST_SLOT), LARGEST_SLOT, budget)
    slot_counts = [math.ceil(source.size / slot_size) for source in listing.sources]
    total_slots = sum(slot_counts)
    draws = max(1, total_slots * budget // listing.size)
    drawn = _draw_evenly(total_slots, draws, seed)

    next_drawn = next(drawn)
    first_slot = 0  # of this source, when all sources' slots are numbered in a row
    for source, slot_count in zip(listing.sources, slot_counts, strict=True):
        numbers = []
        while next_drawn < first_slot + slot_count:
            numbers.append(next_drawn - first_slot)
            next_drawn = next(drawn, total_slots)
        if numbers:
            yield _span_of_slots(source, numbers, slot_count)
        first_slot += slot_count


def _draw_evenly(total: int, draws: int, seed: int) -> Iterator[int]:
    """Cut the numbers below `total` into `draws` equal stretches, and yield a random one from each."""
    rng = random.Random(seed)
    edges = (total * k // draws for k in range(draws + 1))
    for low, high in itertools.pairwise(edges):
        # Of the generator's methods, only random() is the same in every version of Python.
        yield low + int(rng.random() * (high - low))


def _span_of_slots(source: Source, numbers: list[int], slot_count: int) -> Span:
    """Return the span that reads the slots with these numbers, of a source that is cut into `slot_count`."""
    if len(numbers) == slot_count:
        return Span.whole(source)
    slots = []
    for number in numbers:
        start = source.size * number // slot_count
        stop = source.size * (number + 1) // slot_count
        slots.append(Slot(start, stop))
    return Span(source, 0, source.size, tuple(slots))
