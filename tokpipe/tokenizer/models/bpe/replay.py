"""BPE in plain Python, one merge at a time, for showing a person how it works."""

import itertools
from typing import NamedTuple

from tokpipe.text.showing import visible_token
from tokpipe.tokenizer.models.base import Step

Word = list[bytes]  # a pre-token's tokens so far


class _Candidate(NamedTuple):
    """A pair that can be merged. The least is the one to merge next."""

    rank: int
    word_number: int
    place: int


def replay(words: list[Word], ranks: dict[tuple[bytes, bytes], int], whole_words: set[bytes]) -> list[Step]:
    """Merge some words of single bytes, in place. Return their tokens at the start and after each merge.

    A word that spells one of `whole_words` ends as one token, even if no merges lead there.
    """
    steps = [Step("Bytes", _all_tokens(words))]
    while candidate := _next_merge(words, ranks):
        word = words[candidate.word_number]
        pair = slice(candidate.place, candidate.place + 2)
        left, right = word[pair]
        word[pair] = [left + right]
        _record(steps, f"Merge {candidate.rank + 1:,}: {visible_token(left)} + {visible_token(right)}", words)
    for word in words:
        whole = b"".join(word)
        if len(word) > 1 and whole in whole_words:
            word[:] = [whole]
            _record(steps, "Whole words that the vocabulary has", words)
    return steps


def _next_merge(words: list[Word], ranks: dict[tuple[bytes, bytes], int]) -> _Candidate | None:
    candidates = [
        (ranks[pair], word_number, place)
        for word_number, word in enumerate(words)
        for place, pair in enumerate(itertools.pairwise(word))
        if pair in ranks
    ]
    return _Candidate(*min(candidates)) if candidates else None


def _record(steps: list[Step], title: str, words: list[Word]) -> None:
    """Add a step. The same change at one more place is shown as one step with the one before."""
    if steps[-1].title == title:
        steps.pop()
    steps.append(Step(title, _all_tokens(words)))


def _all_tokens(words: list[Word]) -> list[bytes]:
    return [token for word in words for token in word]
