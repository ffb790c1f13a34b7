"""Keeping the merge loop within its memory."""

from typing import Any

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.kernels.count.words import Words, hash_words
from tokpipe.kernels.jit import Array
from tokpipe.log import log
from tokpipe.settings.fields import ALL, format_size
from tokpipe.workers.limits import memory_limit

PER_BYTE, PER_WORD = 16, 64  # of the distinct words, at the loop's peak


def within_memory(words: Words, limit: int | None) -> tuple[Array | None, dict[str, Any]]:
    """Which words to keep, if not all; and an account. The rarest go first, and among equals a hash decides."""
    sizes = np.diff(words.bounds)
    costs = PER_BYTE * sizes + PER_WORD
    estimate, kept = int(costs.sum()), None
    account = {
        "estimate": estimate,
        "limit": None if limit in (None, ALL) else limit,
        "dropped_words": 0,
        "dropped_share": 0.0,
    }
    if limit and estimate > limit:
        hashes = np.empty(len(sizes), np.int64)
        hash_words(words, hashes)
        order = np.lexsort((hashes, words.counts))[::-1]
        first_out = order[np.searchsorted(np.cumsum(costs[order]), limit, "right")]
        count = words.counts[first_out]
        kept = (words.counts > count) | ((words.counts == count) & (hashes > hashes[first_out]))
        if not kept.any():
            raise UsageError(f"Not one word fits in --max-memory {format_size(limit)}. Give a size such as 8GB.")
        share = int(sizes[~kept] @ words.counts[~kept]) / int(sizes @ words.counts)
        account |= {"dropped_words": int((~kept).sum()), "dropped_share": share}
        log.warning(
            "Merging would take %s, past --max-memory. Dropped the %s rarest words, which are %.2f%% of the text.",
            *(format_size(estimate), f"{account['dropped_words']:,}", 100 * share),
        )
    if min(estimate, limit or ALL) > memory_limit():
        raise UsageError(
            f"Merging would take {format_size(min(estimate, limit or ALL))} of {format_size(memory_limit())}. "
            "Give a lower --max-memory, which drops the rarest words, or a smaller --sample."
        )
    return kept, account
