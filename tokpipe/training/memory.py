"""Keeping a trainer within its memory, by dropping the rarest words."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words, hash_words
from tokpipe.log import log
from tokpipe.settings.sizes import ALL, format_size
from tokpipe.workers.limits import memory_limit


class MemoryCost(NamedTuple):
    """The bytes that a trainer needs at its peak, for the distinct words that it is given."""

    activity: str  # what needs them, as the subject of a message
    per_byte: int
    per_word: int


@dataclass(frozen=True)
class MemoryUse:
    """What all the words would have needed, and what was dropped to fit. The fields are keys of training.json."""

    estimate: int
    limit: int | None
    dropped_words: int = 0
    dropped_share: float = 0.0  # of the text


class Fit(NamedTuple):
    """Which words fit in the memory."""

    is_kept: Array | None  # by word; None if all fit
    memory: MemoryUse


def fit_in_memory(words: Words, cost: MemoryCost, limit: int | None) -> Fit:
    """Choose the words to keep under --max-memory, and refuse to go on if this machine cannot hold even those."""
    sizes = np.diff(words.bounds)
    costs = cost.per_byte * sizes + cost.per_word
    memory = MemoryUse(estimate=int(costs.sum()), limit=None if limit == ALL else limit)
    if not limit or memory.estimate <= limit:
        _check_machine(memory.estimate, cost)
        return Fit(None, memory)

    is_kept = _most_frequent(words, costs, limit)
    if not is_kept.any():
        raise UsageError(f"Not one word fits in --max-memory {format_size(limit)}. Give a size such as 8GB.")
    is_dropped = ~is_kept
    dropped_bytes = int(sizes[is_dropped] @ words.counts[is_dropped])
    all_bytes = int(sizes @ words.counts)
    memory = replace(memory, dropped_words=int(is_dropped.sum()), dropped_share=dropped_bytes / all_bytes)
    log.warning(
        "%s would take %s, past --max-memory. Dropped the %s rarest words, which are %.2f%% of the text.",
        cost.activity,
        format_size(memory.estimate),
        f"{memory.dropped_words:,}",
        100 * memory.dropped_share,
    )
    _check_machine(limit, cost)
    return Fit(is_kept, memory)


def _most_frequent(words: Words, costs: Array, limit: int) -> Array:
    """Mark the most frequent words whose costs fit in the limit.

    Among equal counts a hash decides, as the order of the words depends on the workers.
    """
    hashes = np.empty(len(costs), np.int64)
    hash_words(words, hashes)
    best_first = np.lexsort((hashes, words.counts))[::-1]
    first_dropped = best_first[np.searchsorted(np.cumsum(costs[best_first]), limit, "right")]
    count = words.counts[first_dropped]
    wins_tie = (words.counts == count) & (hashes > hashes[first_dropped])
    is_kept: Array = (words.counts > count) | wins_tie
    return is_kept


def _check_machine(needed: int, cost: MemoryCost) -> None:
    available = memory_limit()
    if needed > available:
        raise UsageError(
            f"{cost.activity} would take {format_size(needed)} of {format_size(available)}. "
            "Give a lower --max-memory, which drops the rarest words, or a smaller --sample."
        )
