"""Driving the merge loop: the shards' threads, and the memory that the kernels cannot get for themselves."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tokpipe.errors import InputError
from tokpipe.kernels import rounds
from tokpipe.kernels.pairs import make_pairs, with_room
from tokpipe.kernels.shards import BYTE_PAIRS, BYTES, MAX_CELLS, apply_merge, fill_shard, make_shards
from tokpipe.kernels.words import Words
from tokpipe.runtime.progress import stage
from tokpipe.tokenizer.alphabet import BYTE_ORDER

MOST_THREADS = 16  # past this, reducing the shards' changes costs more than splitting the work saves
LARGE_ROUND = 2048  # places; a smaller round is over before a thread would wake
STEP = 256  # merges between looks at progress and signals


class Merge(NamedTuple):
    left: int
    right: int
    occurrences: int


def learn_merges(words: Words, wanted: int, threads: int, large: int = LARGE_ROUND) -> list[Merge]:
    """Up to `wanted` merges, with a shard of the words for each thread."""
    sizes = np.diff(words.bounds)
    order = np.flatnonzero(sizes > 1)
    order = order[np.argsort(-words.counts[order], kind="stable")]
    cells = int(sizes[order].sum()) + len(order)
    tokens = BYTES + min(wanted, cells)
    if len(order) and sizes.max() > MAX_CELLS // 2:
        raise InputError(f"The sample has a word of over {MAX_CELLS // 2:,} bytes. Lower --max-document-size.")
    count = max(min(threads, MOST_THREADS), math.ceil(4 * cells / MAX_CELLS))
    shards, history, sums = (
        make_shards(words, order, count, tokens),
        rounds.make_history(tokens),
        rounds.make_sums(tokens),
    )
    pool = ThreadPoolExecutor(min(threads, count))

    def on_shards(function: Callable[..., None], *arguments: Any, here: int) -> None:
        """The first `here` shards run on this thread, which saves waking one."""
        others = [pool.submit(function, shards, shard, *arguments) for shard in range(here, count)]
        for shard in range(here):
            function(shards, shard, *arguments)
        for other in others:
            other.result()

    try:
        with stage("Learning merges", tokens - BYTES, "merges") as advance:
            on_shards(fill_shard, words, order, np.argsort(list(BYTE_ORDER)), here=0)
            pairs = make_pairs(min(BYTE_PAIRS, cells))
            rounds.reduce_byte_pairs(shards, pairs)
            shown, state = BYTES, rounds.REACHED
            while shown < tokens and state != rounds.EXHAUSTED:
                stop = min(shown + STEP, tokens)
                state = rounds.run_rounds(shards, pairs, sums, history, stop, large if threads > 1 else 1 << 62)
                token = int(history.reached[rounds.REDUCED])
                if state == rounds.NEEDS_THREADS:
                    pair = history.lefts[token], history.rights[token]
                    on_shards(apply_merge, *pair, token, history.lengths, here=1)
                elif state == rounds.NEEDS_ROOM:
                    pairs = with_room(pairs, 4 * token)
                else:
                    advance(token - shown)
                    shown = token
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [Merge(*row) for row in np.stack(history[:3], axis=1)[BYTES:shown].tolist()]
