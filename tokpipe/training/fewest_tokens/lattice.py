"""Every way to cut the sample's words into candidates, and what each candidate is worth there."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.text.trie import make_trie
from tokpipe.kernels.word_train.losses import NO_ENTRY, Entries, Tally, Ways
from tokpipe.kernels.word_train.matches import Matches, find_matches
from tokpipe.training.fewest_tokens.characters import characters_of
from tokpipe.training.fewest_tokens.counted_words import CountedWords

TallyKernel = Callable[[Matches, Entries, Ways, Tally], None]

WORDS_PER_TASK = 1 << 17  # few enough that threads end together, and that a signal is soon handled


class Lattice:
    """The matches of some candidates, which go by their places in the list.

    Each character of the words must be a candidate. With a `start_mark`,
    a candidate that begins with it matches only at a word's start, and any other only later.
    """

    def __init__(self, counted: CountedWords, candidates: Sequence[str], threads: int, start_mark: str = "") -> None:
        self._threads = threads
        self._prefixes = _longest_prefixes(candidates)
        texts = [candidate.removeprefix(start_mark) for candidate in candidates]
        self._lengths = np.array([len(text) for text in texts], np.int32)
        self.byte_counts = np.array([len(text.encode()) for text in texts], np.int32)

        words = counted.words
        word_lengths = characters_of(words).lengths
        self._longest_word = int(word_lengths.max(initial=0))
        bounds = np.append(0, np.cumsum(word_lengths))
        self._matches = Matches(np.empty(bounds[-1], np.int32), bounds, words.counts, counted.occurrences)
        trie = make_trie(candidates, range(len(candidates)))
        mark = padded(start_mark.encode())

        def match(first: int) -> None:
            past = first + WORDS_PER_TASK
            some = Words(words.text, words.bounds[first : past + 1], words.counts[first:past])
            find_matches(some, trie, mark, self._matches_at(first))

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(match, self._tasks()))

    def tally(self, kernel: TallyKernel, is_kept: Array, costs: Array) -> Tally:
        """Cut the words into the kept candidates, and return their uses and losses."""
        entries = self._entries(is_kept, costs)

        def tally_task(first: int) -> Array:
            sums = np.zeros((len(Tally._fields), len(is_kept)), np.int64)
            ways = np.empty((len(Ways._fields), self._longest_word + 1), np.int64)
            kernel(self._matches_at(first), entries, Ways(*ways), Tally(*sums))
            return sums

        total = np.zeros((len(Tally._fields), len(is_kept)), np.int64)
        with ThreadPoolExecutor(self._threads) as pool:
            for sums in pool.map(tally_task, self._tasks()):
                total += sums
        return Tally(*total)

    def _tasks(self) -> range:
        """Return the first word of each task."""
        return range(0, len(self._matches.counts), WORDS_PER_TASK)

    def _matches_at(self, first: int) -> Matches:
        past = first + WORDS_PER_TASK
        longest, bounds, counts, occurrences = self._matches
        return Matches(longest, bounds[first : past + 1], counts[first:past], occurrences[first:past])

    def _entries(self, is_kept: Array, costs: Array) -> Entries:
        is_single = self._prefixes == NO_ENTRY
        still_matches = is_kept | is_single
        stand_ins = np.arange(len(is_kept), dtype=np.int32)
        while len(gone := np.flatnonzero(~still_matches[stand_ins])):
            stand_ins[gone] = self._prefixes[stand_ins[gone]]
        shorter = np.where(is_single, NO_ENTRY, stand_ins[self._prefixes]).astype(np.int32)
        return Entries(stand_ins, shorter, self._lengths, costs.astype(np.int32), self.byte_counts)


def _longest_prefixes(candidates: Sequence[str]) -> Array:
    """Return for each candidate the longest other one that it starts with, or NO_ENTRY."""
    numbers = dict(zip(candidates, itertools.count()))
    prefixes = np.empty(len(candidates), np.int32)
    for number, candidate in enumerate(candidates):
        prefix = candidate[:-1]
        while prefix and prefix not in numbers:
            prefix = prefix[:-1]
        prefixes[number] = numbers.get(prefix, NO_ENTRY)
    return prefixes
