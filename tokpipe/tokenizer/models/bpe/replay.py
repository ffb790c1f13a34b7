"""BPE in plain Python, one merge at a time, for showing a person how it works."""

import itertools
from typing import NamedTuple

from tokpipe.text.showing import visible_token
from tokpipe.tokenizer.models.base import ReplayStep

Word = list[int]  # a pre-token's ids so far
Rules = dict[tuple[int, int], tuple[int, int]]  # by two ids: the rank and the result of their merge


class _Candidate(NamedTuple):
    """A pair that can be merged. The least is the one to merge next."""

    rank: int
    word_number: int
    place: int


def replay(
    first_title: str, words: list[Word], rules: Rules, whole_words: dict[bytes, int], entries: list[bytes]
) -> list[ReplayStep]:
    """Merge some words in place. Return their tokens at the start and after each merge. `entries` is by id.

    A word that spells one of `whole_words` ends as one token, even if no merges lead there.
    """
    steps: list[ReplayStep] = []

    def record(title: str) -> None:
        """Add a step. The same change at one more place is shown as one step with the one before."""
        if steps and steps[-1].title == title:
            steps.pop()
        steps.append(ReplayStep(title, [entries[token] for word in words for token in word]))

    record(first_title)
    while candidate := _next_merge(words, rules):
        word = words[candidate.word_number]
        pair = slice(candidate.place, candidate.place + 2)
        left, right = word[pair]
        _, result = rules[left, right]
        word[pair] = [result]
        record(f"Merge {candidate.rank + 1:,}: {visible_token(entries[left])} + {visible_token(entries[right])}")
    for word in words:
        whole = b"".join(entries[token] for token in word)
        if len(word) > 1 and whole in whole_words:
            word[:] = [whole_words[whole]]
            record("Whole words that the vocabulary has")
    return steps


def _next_merge(words: list[Word], rules: Rules) -> _Candidate | None:
    candidates = [
        (rules[pair][0], word_number, place)
        for word_number, word in enumerate(words)
        for place, pair in enumerate(itertools.pairwise(word))
        if pair in rules
    ]
    return _Candidate(*min(candidates)) if candidates else None
