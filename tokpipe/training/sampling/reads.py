"""Choosing what the sampler reads of a corpus: all of it, or slots that are spread evenly over its bytes."""

import itertools
import math
import random
from collections.abc import Iterator

from tokpipe.corpus.listing import Listing, Source
from tokpipe.corpus.plan import Slot, Span, Unit, pack_units, plan_units
from tokpipe.settings import Corpus, Training
from tokpipe.settings.sizes import KB, MB
from tokpipe.training import defaults

BLOCK_SIZE = 32 * MB
SLOTS_PER_BUDGET = 2048
SMALLEST_SLOT = 128 * KB
LARGEST_SLOT = 16 * MB


def choose_reads(listing: Listing, corpus: Corpus, settings: Training) -> list[Unit]:
    """Plan the units that the sample is drawn from, within the read budget."""
    budget = defaults.read_budget(settings)
    if listing.size <= budget:
        return plan_units(listing.sources, corpus, BLOCK_SIZE)
    return pack_units(_drawn_spans(listing, budget, settings.seed), BLOCK_SIZE)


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
