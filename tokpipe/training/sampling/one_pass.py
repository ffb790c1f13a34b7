"""Counting words in the first pass, on the guess that nearly all of the text will be drawn.

A worker counts its block but for the *doubtful* documents: those with a passage in the first few buckets, which may be
held out. It hands those to the parent, which counts them once the draw is settled.

Where the guess has failed, as when an earlier block has one of the passages too, the block is read again. Only the
documents that were counted wrongly are then split again. So the sample is that of two passes, whatever was guessed.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.settings.sizes import MB
from tokpipe.text.arrays import buffers
from tokpipe.training import defaults
from tokpipe.training.sampling.blocks import (
    NO_BUCKETS,
    BlockSample,
    BlockSurvey,
    BlockWords,
    BucketSizes,
    Counted,
    Counting,
    Draw,
    Excerpts,
    Surveyed,
    Taken,
    count_passages,
)
from tokpipe.training.sampling.buckets import BUCKETS, BUCKETS_PER_DOUBLING, Bucketed, Bucketer
from tokpipe.training.sampling.sample import Sample

# Bytes of doubtful documents, which the parent holds twice: whole, and as passages. A block that has more than its
# share counts them too, and will probably be read again.
MOST_DOUBTFUL = 256 * MB
MOST_DOUBTFUL_IN_A_BLOCK = 8 * MB

FIRST_SURE_BUCKET = BUCKETS - 3 * BUCKETS_PER_DOUBLING  # after an eighth of the keys, where a hundredth is held out

Guess = Mapping[str, int]  # for each language of a block, a bucket from which on all will be drawn


class Guessed(NamedTuple):
    """What a block adds to the sample if its guess holds."""

    guess: Guess
    counted: Counted
    doubtful: list[Bucketed]


class Recounted(NamedTuple):
    """What a block does add to the sample. Its words are only those that the guess has missed."""

    counted: Counted
    surplus: dict[str, Words]  # that the guess should not have counted


def survey_and_count_block(
    block: Block, batches: Iterator[Batch], *, counting: Counting, smallest_tracked: int, most_doubtful: int
) -> tuple[Surveyed, Guessed]:
    """Survey a block, and count the words of all but its doubtful documents in the same read."""
    survey = BlockSurvey(counting.settings, block, smallest_tracked)
    passages: Iterable[Bucketed] = map(survey.add, batches)
    guess: Guess = {}
    if defaults.holdout_share(counting.settings):
        passages = list(passages)  # the guess needs the whole block's survey
        guess = {lang: _first_sure_bucket(sizes) for lang, sizes in survey.result().bucket_sizes.items()}
        if sum(_doubtful_size(bucketed, guess) for bucketed in passages) > most_doubtful:
            guess = {}

    sample = BlockSample(counting)
    words = BlockWords(counting)
    doubtful = []
    for bucketed in passages:
        is_doubtful = _mark_doubtful(bucketed, guess)
        words.add(sample.draw(bucketed, ~is_doubtful))
        if is_doubtful.any():
            doubtful.append(bucketed.copy_of(is_doubtful))
    surveyed = survey.result()
    guess = {lang: guess.get(lang, 0) for lang in surveyed.bucket_sizes}
    return surveyed, Guessed(guess, Counted(sample.result(), words.result()), doubtful)


def recount_block(
    block: Block, batches: Iterator[Batch], *, counting: Counting, draw: Draw, guesses: Mapping[Block, Guess]
) -> Recounted:
    """Make good a block whose guess has failed."""
    bucketer = Bucketer(counting.settings, block)
    sample = BlockSample(counting)
    missed = BlockWords(counting)
    surplus = BlockWords(counting)
    for bucketed in map(bucketer.assign, batches):
        is_held_out, is_drawn = draw.choose(block, bucketed)
        sample.hold_out(bucketed, is_held_out)
        sample.draw(bucketed, is_drawn)
        is_counted = ~_mark_doubtful(bucketed, guesses[block])
        is_wrong = bucketed.passages.whole_documents(is_counted != is_drawn)
        missed.add(Excerpts.of(bucketed, is_wrong & is_drawn))
        surplus.add(Excerpts.of(bucketed, is_wrong & is_counted))
    return Recounted(Counted(sample.result(), missed.result()), surplus.result())


def _first_sure_bucket(bucket_sizes: BucketSizes) -> int:
    """Return a language's first bucket in a block that will hardly be held out. Other blocks can only fill the room."""
    buckets, sizes = bucket_sizes
    within_room = int(np.searchsorted(np.cumsum(sizes), defaults.MOST_HELD_OUT, "right"))
    doubtful = max(within_room, 1)  # the first may be held out even if it is too large
    doubtful = min(doubtful, int(np.searchsorted(buckets, FIRST_SURE_BUCKET)))
    return int(buckets[doubtful]) if doubtful < len(buckets) else BUCKETS


def _mark_doubtful(bucketed: Bucketed, guess: Guess) -> Array:
    """Mark the passages of the doubtful documents. A document's are split together, so they stay together."""
    if not guess:
        return np.zeros(len(bucketed.buckets), np.bool_)
    is_early = bucketed.buckets < bucketed.by_language(guess.__getitem__)
    return bucketed.passages.whole_documents(is_early)


def _doubtful_size(bucketed: Bucketed, guess: Guess) -> int:
    """Return the bytes of the doubtful documents. They are handed over whole, with their junk and repeats."""
    rows = np.unique(bucketed.passages.rows[_mark_doubtful(bucketed, guess)])
    sizes = np.diff(buffers(bucketed.documents).offsets)
    return int(sizes[rows].sum())


class _Unsettled(NamedTuple):
    """What the parent keeps of a block until the draw is settled."""

    guess: Guess
    taken: Taken
    doubtful: list[Bucketed]


class GuessedSample:
    """Sums up the guesses of the first pass, in the parent."""

    def __init__(self, counting: Counting) -> None:
        self.sample = Sample()
        self._counting = counting
        self._unsettled: dict[Block, _Unsettled] = {}

    def add(self, block: Block, guessed: Guessed) -> None:
        if self._counting.settings.classic:  # which draws all text that fits
            self.sample.add(block, guessed.counted)
            return
        self.sample.add_words(guessed.counted.words)
        self._unsettled[block] = _Unsettled(guessed.guess, guessed.counted.taken, guessed.doubtful)

    def settle(self, draw: Draw) -> tuple[list[Block], dict[Block, Guess]]:
        """Complete the blocks whose guess has held. Return those, and the guesses of the others."""
        held = []
        failed = {}
        while self._unsettled:
            block, (guess, taken, doubtful) = self._unsettled.popitem()
            if draw.has_repeats(block) or not _holds(guess, draw):
                failed[block] = guess
                continue
            held.append(block)
            self.sample.add(block, Counted(taken, words={}))
            self.sample.add(block, count_passages(block, doubtful, self._counting, draw))
        return held, failed

    def mend(self, block: Block, recounted: Recounted) -> None:
        self.sample.add(block, recounted.counted)
        self.sample.remove_words(recounted.surplus)


def _holds(guess: Guess, draw: Draw) -> bool:
    for lang, first_sure in guess.items():
        start, stop = draw.ranges.get(lang, NO_BUCKETS)
        if start > first_sure or stop < BUCKETS:
            return False
    return True
