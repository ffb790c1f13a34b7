"""Which parts of a corpus the sampler reads."""

import itertools
import math
import random
from collections.abc import Iterator

from tokpipe.corpus.listing import Listing
from tokpipe.corpus.plan import Span, Unit, pack, plan_units
from tokpipe.settings import Corpus, Training
from tokpipe.settings.fields import GB, KB, MB

BLOCK_SIZE = 32 * MB
SLOTS = 2048  # that the budget should buy
SMALLEST_SLOT, LARGEST_SLOT = 128 * KB, 16 * MB


def read_budget(settings: Training) -> int:
    return settings.read_budget or max(4 * settings.sample, GB)


def choose_reads(listing: Listing, corpus: Corpus, settings: Training) -> list[Unit]:
    if listing.size <= read_budget(settings):
        return plan_units(listing.sources, corpus, BLOCK_SIZE)
    return pack(_drawn_spans(listing, read_budget(settings), settings.seed), BLOCK_SIZE)


def _drawn_spans(listing: Listing, budget: int, seed: int) -> Iterator[Span]:
    """Cut the files into slots, the row of all slots into equal stretches, and draw one slot from each stretch.

    Every stored byte is then as likely to be read as any other, so what is read shows the corpus's true shares.
    """
    slot_size = min(max(budget // SLOTS, SMALLEST_SLOT), LARGEST_SLOT, budget)
    counts = [math.ceil(source.size / slot_size) for source in listing.sources]
    slots = sum(counts)
    draws = max(1, slots * budget // listing.size)
    rng = random.Random(seed)  # random() alone is the same in every version of Python
    edges = itertools.pairwise(slots * k // draws for k in range(draws + 1))
    drawn = (low + int(rng.random() * (high - low)) for low, high in edges)
    slot, first = next(drawn), 0
    for source, count in zip(listing.sources, counts, strict=True):
        windows = []
        while slot < first + count:
            windows.append((source.size * (slot - first) // count, source.size * (slot - first + 1) // count))
            slot = next(drawn, slots)
        if windows:
            yield Span(source, 0, source.size, () if len(windows) == count else tuple(windows))
        first += count
