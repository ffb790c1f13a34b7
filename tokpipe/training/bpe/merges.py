"""Driving the merge loop: the shards' threads, and the memory that the kernels cannot get for themselves."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tokpipe.errors import InputError
from tokpipe.kernels.bpe_train import rounds
from tokpipe.kernels.bpe_train.pairs import make_pairs, with_room
from tokpipe.kernels.bpe_train.partitions import BYTE_PAIRS, BYTES, MAX_CELLS, fill_shard, make_shards
from tokpipe.kernels.bpe_train.threads import close, make_board
from tokpipe.kernels.bpe_train.tokens import make_tokens
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.jit import Array
from tokpipe.tokenizer.alphabet import BYTE_ORDER
from tokpipe.workers.limits import give_back_memory
from tokpipe.workers.progress import stage

MOST_THREADS = 16  # past this, reducing the shards' changes costs more than splitting the work saves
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


def learn_merges(words: Words, wanted: int, threads: int, rules: Rules, parity: Parity | None = None) -> list[Merge]:
    """Up to `wanted` merges after the given ones, with a shard of the words for each thread.

    Most pairs are far too rare ever to be merged. They are not counted, unless the others turn out not to last.
    """
    weight = int(np.diff(words.bounds) @ words.counts)
    floor = rules.min_count if parity else max(rules.min_count, weight // (HOPED_FOR * (wanted + len(rules.given) + 1)))
    while len(merges := _learn(words, wanted, threads, rules, parity, floor)) < wanted and floor > rules.min_count:
        floor = rules.min_count
    return merges


def _in_runs(chosen: Array, groups: Array, counts: Array) -> tuple[Array, int]:
    """Some words by group and falling count, and room for the runs in which both stay the same.

    Sorting one packed number is several times as fast as sorting by keys. Counts too large for it may lie in any order.
    """
    word_bits = len(counts).bit_length()
    count_bits = 63 - word_bits - int(groups.max(initial=0)).bit_length()
    most = (1 << count_bits) - 1
    keys = (groups.astype(np.int64) << count_bits | most - np.minimum(counts, most))[chosen] << word_bits | chosen
    keys.sort()
    order = keys & (1 << word_bits) - 1
    keys >>= word_bits
    return order, 1 + int(np.count_nonzero(keys[1:] != keys[:-1]) + np.count_nonzero(counts >= most))


def _learn(words: Words, wanted: int, threads: int, rules: Rules, parity: Parity | None, floor: int) -> list[Merge]:
    groups, languages, others_share = parity or (np.zeros(len(words.counts), np.int16), 0, 1.0)
    sizes = np.diff(words.bounds)
    order, runs = _in_runs(np.flatnonzero(sizes > 1), groups, words.counts)
    word_cells = sizes[order] + 1
    cells, given = int(word_cells.sum()), BYTES + len(rules.given)
    total = given + min(wanted, cells)
    if len(order) and sizes.max() > MAX_CELLS // 2:
        raise InputError(f"The sample has a word of over {MAX_CELLS // 2:,} bytes. Lower --max-document-size.")
    count = max(min(threads, MOST_THREADS), math.ceil(4 * cells / MAX_CELLS))
    shards, history = (
        make_shards(word_cells, runs, int(groups.max(initial=0)), count, total),
        rounds.make_history(total),
    )
    history.lefts[BYTES:given], history.rights[BYTES:given] = np.reshape(rules.given, (-1, 2)).T
    tokens = make_tokens(BYTE_ORDER, total, rules.barred, rules.taken, rules.longest, rules.whole_characters)
    steering = np.flatnonzero(groups > languages)
    costs = np.bincount(groups[steering] - languages - 1, sizes[steering] * words.counts[steering], languages)
    picking, sums = (
        rounds.Picking(given, floor, costs.astype(np.int64), round(others_share * rounds.SHARE_UNIT)),
        rounds.make_sums(shards),
    )
    threads, board, byte_ids = min(threads, count), make_board(count, BYTES), np.argsort(list(BYTE_ORDER))
    pool = ThreadPoolExecutor(threads)
    try:
        with stage("Learning merges", total - BYTES, "merges") as advance:
            for filling in [pool.submit(fill_shard, shards, k, words, groups, order, byte_ids) for k in range(count)]:
                filling.result()
            del order, sizes, word_cells
            give_back_memory()
            helpers = [
                pool.submit(rounds.help_rounds, shards, k, threads, history, tokens, board) for k in range(1, threads)
            ]
            for helper in helpers:
                helper.add_done_callback(lambda _: close(board))
            pairs = make_pairs(np.full(languages + 1, min(BYTE_PAIRS, cells)))
            rounds.reduce_byte_pairs(shards, pairs, sums, floor)
            shown, state = BYTES, rounds.REACHED
            while shown < total and state != rounds.EXHAUSTED:
                stop = min(shown + STEP, total)
                state = rounds.run_rounds(shards, pairs, sums, history, tokens, picking, stop, board)
                token = int(history.reached[rounds.LEARNED])
                if state == rounds.NEEDS_ROOM:
                    pairs = with_room(pairs, 2 * token + 1, floor)
                    give_back_memory()
                advance(token - shown)
                shown = token
        close(board)
        for helper in helpers:
            helper.result()
    finally:
        close(board)
        pool.shutdown(wait=False, cancel_futures=True)
    return [Merge(*row) for row in np.stack(history[:4], axis=1)[given:shown].tolist()]
