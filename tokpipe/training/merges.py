"""Driving the merge loop: the shards' threads, and the memory that the kernels cannot get for themselves."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tokpipe.errors import InputError
from tokpipe.kernels import rounds
from tokpipe.kernels.jit import Array
from tokpipe.kernels.pairs import make_pairs, with_room
from tokpipe.kernels.shards import BYTE_PAIRS, BYTES, MAX_CELLS, apply_merge, fill_shard, make_shards
from tokpipe.kernels.tokens import make_tokens
from tokpipe.kernels.words import Words
from tokpipe.runtime.limits import give_back_memory
from tokpipe.runtime.progress import stage
from tokpipe.tokenizer.alphabet import BYTE_ORDER

MOST_THREADS = 16  # past this, reducing the shards' changes costs more than splitting the work saves
LARGE_ROUND = 2048  # places; a smaller round is over before a thread would wake
STEP = 256  # merges between looks at progress and signals
HOPED_FOR = 1000  # the last merge's count is seldom under the bytes per merge over this


class Merge(NamedTuple):
    left: int
    right: int
    occurrences: int
    saved: int  # fewer where occurrences overlap


class Rules(NamedTuple):
    given: Sequence[tuple[int, int]] = ()  # merges to make first, whatever the counts
    min_count: int = 1
    longest: int | None = None
    whole_characters: bool = False
    taken: Sequence[bytes] = ()
    barred: Sequence[int] = ()  # bytes


class Parity(NamedTuple):
    groups: Array  # by word, as kernels/rounds.py numbers them
    languages: int
    others_share: float


def learn_merges(
    words: Words, wanted: int, threads: int, rules: Rules, parity: Parity | None = None, large: int = LARGE_ROUND
) -> list[Merge]:
    """Up to `wanted` merges after the given ones, with a shard of the words for each thread.

    Most pairs are far too rare ever to be merged. They are not counted, unless the others turn out not to last.
    """
    weight = int(np.diff(words.bounds) @ words.counts)
    floor = rules.min_count if parity else max(rules.min_count, weight // (HOPED_FOR * (wanted + len(rules.given) + 1)))
    while (
        len(merges := _learn(words, wanted, threads, rules, parity, floor, large)) < wanted and floor > rules.min_count
    ):
        floor = rules.min_count
    return merges


def _learn(
    words: Words, wanted: int, threads: int, rules: Rules, parity: Parity | None, floor: int, large: int
) -> list[Merge]:
    groups, languages, others_share = parity or (np.zeros(len(words.counts), np.int16), 0, 1.0)
    sizes = np.diff(words.bounds)
    order = np.flatnonzero(sizes > 1)
    order = order[np.lexsort((-words.counts[order], groups[order]))]
    cells, given = int(sizes[order].sum()) + len(order), BYTES + len(rules.given)
    total = given + min(wanted, cells)
    if len(order) and sizes.max() > MAX_CELLS // 2:
        raise InputError(f"The sample has a word of over {MAX_CELLS // 2:,} bytes. Lower --max-document-size.")
    count = max(min(threads, MOST_THREADS), math.ceil(4 * cells / MAX_CELLS))
    shards, history = make_shards(words, groups, order, count, total), rounds.make_history(total)
    history.lefts[BYTES:given], history.rights[BYTES:given] = np.reshape(rules.given, (-1, 2)).T
    tokens = make_tokens(BYTE_ORDER, total, rules.barred, rules.taken, rules.longest, rules.whole_characters)
    costs = np.bincount(groups, sizes * words.counts, 2 * languages + 1)[languages + 1 :].astype(np.int64)
    picking, sums = (
        rounds.Picking(given, floor, costs, round(others_share * rounds.SHARE_UNIT)),
        rounds.make_sums(shards),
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
        with stage("Learning merges", total - BYTES, "merges") as advance:
            on_shards(fill_shard, words, groups, order, np.argsort(list(BYTE_ORDER)), here=0)
            del order, sizes
            give_back_memory()
            pairs = make_pairs(np.full(languages + 1, min(BYTE_PAIRS, cells)))
            rounds.reduce_byte_pairs(shards, pairs, sums, floor)
            shown, state, large = BYTES, rounds.REACHED, large if threads > 1 else 1 << 62
            while shown < total and state != rounds.EXHAUSTED:
                state = rounds.run_rounds(
                    shards, pairs, sums, history, tokens, picking, min(shown + STEP, total), large
                )
                token = int(history.reached[rounds.REDUCED])
                if state == rounds.NEEDS_THREADS:
                    on_shards(apply_merge, history.lefts[token], history.rights[token], token, tokens.lengths, here=1)
                elif state == rounds.NEEDS_ROOM:
                    pairs = with_room(pairs, 2 * token + 1, floor)
                else:
                    advance(token - shown)
                    shown = token
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [Merge(*row) for row in np.stack(history[:4], axis=1)[given:shown].tolist()]
