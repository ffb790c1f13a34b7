"""Driving the merge loop: its threads, and the memory that the kernels cannot get for themselves."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tokpipe.errors import InputError
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_train import rounds
from tokpipe.kernels.bpe_train.cells import BYTES
from tokpipe.kernels.bpe_train.filling import fill_partition
from tokpipe.kernels.bpe_train.pairs import make_pairs, with_room
from tokpipe.kernels.bpe_train.partitions import BYTE_PAIRS, MAX_CELLS, make_partitions
from tokpipe.kernels.bpe_train.threads import close_board, make_board
from tokpipe.kernels.bpe_train.tokens import Tokens, make_tokens, mark_allowed_byte_pairs
from tokpipe.kernels.count.words import Words
from tokpipe.settings import Resources
from tokpipe.tokenizer.models.bpe import BYTE_ORDER
from tokpipe.training.bpe.numbering import Pair
from tokpipe.training.memory import MemoryCost
from tokpipe.workers.limits import cpu_limit, give_back_memory, worker_count
from tokpipe.workers.progress import showing_progress

MEMORY_COST = MemoryCost("Merging", per_byte=16, per_word=64)

MOST_THREADS = 16  # past this, summing the partitions' changes costs more than splitting the work saves
MERGES_PER_CALL = 1024  # of the kernel; between two calls, progress is shown and signals are handled
FLOOR_DIVISOR = 1000  # the last merge's count is seldom under the sample's bytes per merge, divided by this
SPARE_WORDS_DIVISOR = 8  # the rules keep far fewer than one in so many frequent words from becoming a token

# Words are dealt in turn whatever their size, so a partition needs room beyond its even share.
MOST_MEAN_CELLS = MAX_CELLS // 4
LONGEST_WORD = MAX_CELLS // 2

_SORT_KEY_BITS = 63


class Merge(NamedTuple):
    """A merge that was learned. Its counts are on the scale of the words' counts."""

    left: int
    right: int
    occurrences: int
    saved: int  # tokens; fewer than the occurrences where those overlap

    @property
    def pair(self) -> Pair:
        return self.left, self.right


class Rules(NamedTuple):
    """Which pairs must be merged, and which may not be."""

    given: Sequence[Pair] = ()  # merges to make first, whatever the counts
    min_count: int = 1
    longest: int | None = None  # bytes of a token
    whole_characters: bool = False
    taken: Sequence[bytes] = ()  # what no new token may spell
    barred: Sequence[int] = ()  # bytes that take part in no merge


class Parity(NamedTuple):
    """The groups of words that take turns at the merges. parity.py says how they are numbered."""

    groups: Array  # by word
    languages: int  # of the development set
    others_share: float  # of the merges, that goes to all other languages


def thread_count(resources: Resources) -> int:
    """Return the threads for the merge loop. They spin, so more than the CPU quota would only use it up."""
    return min(worker_count(resources), cpu_limit())


def learn_merges(words: Words, wanted: int, threads: int, rules: Rules, parity: Parity | None = None) -> list[Merge]:
    """Return up to `wanted` merges, which follow the given ones.

    Most pairs are far too rare ever to be merged, so those below a floor are not counted. If the others run out after
    all, the loop starts again with every pair.
    """
    floor = rules.min_count
    if parity is None:
        floor = max(floor, _likely_least_count(words, wanted + len(rules.given), rules.longest))
        parity = Parity(groups=np.zeros(len(words.counts), np.int16), languages=0, others_share=1.0)
    merges = _MergeLoop(words, wanted, threads, rules, parity, floor).run()
    if len(merges) < wanted and floor > rules.min_count:
        merges = _MergeLoop(words, wanted, threads, rules, parity, rules.min_count).run()
    return merges


def _likely_least_count(words: Words, merges: int, longest: int | None) -> int:
    """Return a count that the pairs of so many merges will probably all reach.

    A word has a pair of at least its count until it is one token, and each word takes a merge of its own to become
    that. So only the rules can bring the last merge under the count of the word whose rank is the number of merges.
    """
    sizes = np.diff(words.bounds)
    guess = int(sizes @ words.counts) // (FLOOR_DIVISOR * (merges + 1))
    counts = words.counts[(words.counts > guess) & (sizes > 1) & (sizes <= (longest or LONGEST_WORD))]
    rank = merges + merges // SPARE_WORDS_DIVISOR + 1
    return guess if len(counts) < rank else int(np.partition(counts, -rank)[-rank])


class _MergeLoop:
    """The arrays of one run of the loop, in which each thread has a partition of the words."""

    def __init__(self, words: Words, wanted: int, threads: int, rules: Rules, parity: Parity, floor: int) -> None:
        self._words = words
        self._parity = parity
        self._floor = floor

        sizes = np.diff(words.bounds)
        if sizes.max(initial=0) > LONGEST_WORD:
            raise InputError(f"The sample has a word of over {LONGEST_WORD:,} bytes. Lower --max-document-size.")
        # A word of one byte has no pair.
        self._order, runs = _sort_into_runs(np.flatnonzero(sizes > 1), parity.groups, words.counts)
        word_cells = sizes[self._order] + 1  # one for each byte, and a gap
        self._cells = int(word_cells.sum())

        self._first_new_token = BYTES + len(rules.given)
        self._token_count = self._first_new_token + min(wanted, self._cells)  # each merge uses up a cell
        self._partition_count = max(min(threads, MOST_THREADS), math.ceil(self._cells / MOST_MEAN_CELLS))
        self._threads = min(threads, self._partition_count)

        last_group = int(parity.groups.max(initial=0))
        self._partitions = make_partitions(
            word_cells, runs, last_group, self._partition_count, self._first_new_token, self._token_count
        )
        self._history = _history_with(rules.given, self._token_count)
        self._tokens = make_tokens(
            BYTE_ORDER, self._token_count, rules.barred, rules.taken, rules.longest, rules.whole_characters
        )
        self._is_listed = _mergeable_byte_pairs(self._tokens, rules.given)
        self._picking = rounds.Picking(
            given=self._first_new_token,
            floor=floor,
            costs=_development_sizes(sizes, words.counts, parity),
            others_share=round(parity.others_share * rounds.SHARE_UNIT),
        )
        self._sums = rounds.make_sums(self._partitions)
        self._board = make_board(self._partition_count, BYTES)

    def run(self) -> list[Merge]:
        """Make the given merges, then learn new ones until there are enough or no pair is left."""
        pool = ThreadPoolExecutor(self._threads)
        try:
            with showing_progress("Learning merges", self._token_count - self._first_new_token, "merges") as advance:
                self._fill_partitions(pool)
                helpers = self._start_helpers(pool)
                token_count = self._lead_rounds(advance)
            close_board(self._board)
            for helper in helpers:
                helper.result()  # raises what the thread raised
            pool.shutdown()  # so that no thread outlives the call
        finally:
            close_board(self._board)
            pool.shutdown(wait=False, cancel_futures=True)
        history = self._history
        columns = (history.lefts, history.rights, history.counts, history.saved)
        return list(map(Merge, *(column[self._first_new_token : token_count].tolist() for column in columns)))

    def _fill_partitions(self, pool: ThreadPoolExecutor) -> None:
        byte_tokens = np.argsort(list(BYTE_ORDER))
        content = (self._words, self._parity.groups, self._order, byte_tokens, self._is_listed)
        fillings = [
            pool.submit(fill_partition, self._partitions, partition, *content)
            for partition in range(self._partition_count)
        ]
        for filling in fillings:
            filling.result()
        del self._order  # as long as the words, and not needed in the rounds, where memory peaks
        give_back_memory()

    def _start_helpers(self, pool: ThreadPoolExecutor) -> list[Future[None]]:
        """Start the threads that apply each round's merges beside this one, which is thread 0."""
        board = self._board
        helpers = [
            pool.submit(rounds.help_rounds, self._partitions, thread, self._threads, self._history, self._tokens, board)
            for thread in range(1, self._threads)
        ]
        for helper in helpers:
            # If one fails, nobody may go on waiting for its partition.
            helper.add_done_callback(lambda _: close_board(board))
        return helpers

    def _lead_rounds(self, advance: Callable[[int], None]) -> int:
        """Run the rounds, growing the table of pairs when it is full. Return how many tokens there are at the end."""
        counted_groups = self._parity.languages + 1
        pairs = make_pairs(np.full(counted_groups, min(BYTE_PAIRS, self._cells)))
        rounds.reduce_byte_pairs(self._partitions, pairs, self._sums, self._floor)
        tokens_before = BYTES
        outcome = rounds.REACHED
        while tokens_before < self._token_count and outcome != rounds.EXHAUSTED:
            stop = min(tokens_before + MERGES_PER_CALL, self._token_count)
            outcome, more_pairs = rounds.run_rounds(
                self._partitions, pairs, self._sums, self._history, self._tokens, self._picking, stop, self._board
            )
            tokens_now = int(self._history.next_token[0])
            if outcome == rounds.NEEDS_ROOM:
                # With some to spare, or a small group would soon be full again.
                pairs = with_room(pairs, more_pairs + tokens_now, self._floor)
                give_back_memory()
            advance(max(0, tokens_now - max(tokens_before, self._first_new_token)))  # given merges do not count
            tokens_before = tokens_now
        return tokens_before


def _history_with(given: Sequence[Pair], token_count: int) -> rounds.History:
    """Return a history with room for so many tokens, in which the given merges are already entered."""
    history = rounds.make_history(token_count)
    lefts, rights = np.reshape(given, (-1, 2)).T
    history.lefts[BYTES : BYTES + len(given)] = lefts
    history.rights[BYTES : BYTES + len(given)] = rights
    return history


def _mergeable_byte_pairs(tokens: Tokens, given: Sequence[Pair]) -> Array:
    """Mark the byte pairs that may come to be merged. Where characters stay whole, most places have another."""
    is_mergeable = np.empty(BYTE_PAIRS, np.uint8)
    mark_allowed_byte_pairs(tokens, is_mergeable)
    for left, right in given:
        if left < BYTES and right < BYTES:
            is_mergeable[left * BYTES + right] = True
    return is_mergeable


def _development_sizes(sizes: Array, counts: Array, parity: Parity) -> Array:
    """Return the bytes, and so the tokens before any merge, of each language of the development set."""
    first_group = parity.languages + 1
    words = np.flatnonzero(parity.groups >= first_group)
    languages = parity.groups[words] - first_group
    return np.bincount(languages, weights=sizes[words] * counts[words], minlength=parity.languages).astype(np.int64)


def _sort_into_runs(chosen: Array, groups: Array, counts: Array) -> tuple[Array, int]:
    """Sort the chosen words by group and falling count. Return them, and the most runs in which both stay the same.

    Group, count and word are packed into one number, which sorts several times as fast as separate keys. Counts that
    are too large for it may lie in any order, so each is reckoned as a run of its own.
    """
    word_bits = len(counts).bit_length()
    group_bits = int(groups.max(initial=0)).bit_length()
    count_bits = _SORT_KEY_BITS - word_bits - group_bits
    largest_count = (1 << count_bits) - 1

    keys = groups.astype(np.int64) << count_bits
    keys |= largest_count - np.minimum(counts, largest_count)
    keys = keys[chosen]
    keys <<= word_bits
    keys |= chosen
    keys.sort()

    order = keys & ((1 << word_bits) - 1)
    keys >>= word_bits
    run_breaks = np.count_nonzero(keys[1:] != keys[:-1])
    too_large = np.count_nonzero(counts >= largest_count)
    return order, 1 + int(run_breaks + too_large)
