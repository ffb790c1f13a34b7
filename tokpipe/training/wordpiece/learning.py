"""From a sample's words to the entries of a WordPiece model that have several characters."""

import functools

import numpy as np

from tokpipe.kernels.count.words import Words
from tokpipe.kernels.word_train.losses import tally_longest_matches
from tokpipe.training.fewest_tokens.candidates import propose
from tokpipe.training.fewest_tokens.counted_words import WordSample
from tokpipe.training.fewest_tokens.lattice import Lattice
from tokpipe.training.fewest_tokens.selection import keep_best
from tokpipe.training.wordpiece.vocabulary import START_MARK, WordPieceBuilder


def learn_entries(sample: WordSample, alphabet: list[str], builder: WordPieceBuilder) -> list[str]:
    """Return the entries that fill the room beside the alphabet, which must spell all the words."""
    room = builder.room - len(alphabet)
    forms = set(alphabet)
    longest = sample.longest
    longest_marked = None if longest is None else longest + len(START_MARK)
    # Some merges only make the alphabet again.
    proposed = propose(_with_start_marks(sample.counted.words), builder.room, longest_marked, sample)

    def may_be_entry(candidate: str) -> bool:
        text = candidate.removeprefix(START_MARK)
        # Where the alphabet has the first character only for a word's start, a later entry could never match.
        first_form = candidate[: len(candidate) - len(text) + 1]
        is_short = longest is None or len(text.encode()) <= longest
        return len(text) > 1 and is_short and first_form in forms and not builder.is_taken(candidate)

    candidates = [*alphabet, *filter(may_be_entry, proposed)]
    lattice = Lattice(sample.counted, candidates, sample.threads, START_MARK)
    tally = functools.partial(lattice.tally, tally_longest_matches, costs=np.ones(len(candidates)))
    is_optional = np.arange(len(candidates)) >= len(alphabet)
    merge_counts = np.array([proposed.get(candidate, 0) for candidate in candidates], np.int64)
    is_kept = keep_best(tally, ~is_optional, is_optional, merge_counts, room)
    return [candidates[number] for number in np.flatnonzero(is_kept & is_optional).tolist()]


def _with_start_marks(words: Words) -> Words:
    """Put the mark before each word, so that merges tell a word's start from its other places."""
    text = np.insert(words.text, words.bounds[:-1], ord(START_MARK))
    return Words(text, words.bounds + np.arange(len(words.bounds)), words.counts)
