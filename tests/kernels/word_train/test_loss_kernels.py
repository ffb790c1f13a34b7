"""The kernels that choose the entries of Unigram and WordPiece, against plain twins."""

import functools
import itertools
import random
from collections import Counter

import numpy as np
import pytest
from kernel_support import make_words

from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.kernels.word_train.losses import TOKEN_COST, tally_best_ways, tally_longest_matches
from tokpipe.kernels.word_train.matches import mark_spelled
from tokpipe.training.fewest_tokens.characters import by_character, characters_of
from tokpipe.training.fewest_tokens.counted_words import CountedWords
from tokpipe.training.fewest_tokens.lattice import Lattice

CHARACTERS = "ab\0é語😀"
MARK = " "


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("tokpipe.training.fewest_tokens.lattice.WORDS_PER_TASK", 7)


def random_texts(chance, count, shortest, longest):
    weights = [8, 6, 1, 2, 2, 1]
    return sorted(
        {"".join(chance.choices(CHARACTERS, weights, k=chance.randint(shortest, longest))) for _ in range(count)}
    )


def random_words(chance):
    """Return some words, each with its weighted count and its occurrences, and the same as a table."""
    words = {word: (chance.randint(1, 1 << 40), chance.randint(1, 9)) for word in random_texts(chance, 40, 1, 14)}
    counts, occurrences = zip(*words.values(), strict=True)
    return words, CountedWords(make_words([word.encode() for word in words], counts), np.array(occurrences))


def plain_tally(words, candidates, tokens_with_losses):
    occurrences, uses, losses = Counter(), Counter(), Counter()
    for word, (count, times) in words.items():
        for token, loss in tokens_with_losses(word):
            occurrences[token] += times
            uses[token] += count
            losses[token] += count * loss
    return [[sums[candidate] for candidate in candidates] for sums in (occurrences, uses, losses)]


def cheapest_way(word, costs, barred=None):
    """Return the cost and the spans of the cheapest way to cut a word. A barred character costs its bytes."""

    @functools.cache
    def way_from(start):
        if start == len(word):
            return 0, ()
        ways = []
        for end in range(len(word), start, -1):
            token = word[start:end]
            if token not in costs or ((start, end) == barred and len(token) > 1):
                continue
            cost = TOKEN_COST * len(token.encode()) if (start, end) == barred else costs[token]
            cost_of_rest, rest = way_from(end)
            ways.append((cost + cost_of_rest, ((start, end), *rest)))
        return min(ways, key=lambda way: way[0])

    return way_from(0)


@pytest.mark.parametrize("seed", range(20))
def test_the_losses_of_unigram(seed):
    chance = random.Random(seed)
    words, counted = random_words(chance)
    candidates = [*CHARACTERS, *random_texts(chance, 60, 2, 5)]
    is_kept = [chance.random() < 0.7 for _ in candidates]
    all_costs = [
        TOKEN_COST + chance.randrange(4) if kept else TOKEN_COST * len(candidate.encode())
        for candidate, kept in zip(candidates, is_kept, strict=True)
    ]
    costs = {one: cost for one, cost, kept in zip(candidates, all_costs, is_kept, strict=True) if kept or len(one) == 1}

    def tokens_with_losses(word):
        best, spans = cheapest_way(word, costs)
        for start, end in spans:
            without, _ = cheapest_way(word, costs, barred=(start, end))
            yield word[start:end], round((without - best) / TOKEN_COST)

    tally = Lattice(counted, candidates, threads=2).tally(tally_best_ways, np.array(is_kept), np.array(all_costs))
    assert [sums.tolist() for sums in tally] == plain_tally(words, candidates, tokens_with_losses)
    assert tally.losses[len(CHARACTERS) :].any()


def longest_matches(text, entries):
    tokens = []
    while text:
        tokens.append(max((entry for entry in entries if text.startswith(entry)), key=len))
        text = text.removeprefix(tokens[-1])
    return tokens


@pytest.mark.parametrize("seed", range(20))
def test_the_losses_of_wordpiece(seed):
    chance = random.Random(seed)
    words, counted = random_words(chance)
    alphabet = [*CHARACTERS, *(MARK + character for character in CHARACTERS)]
    longer = [*random_texts(chance, 40, 2, 5), *(MARK + text for text in random_texts(chance, 30, 2, 5))]
    entries = {*alphabet, *chance.sample(longer, len(longer) * 2 // 3)}
    candidates = alphabet + longer

    def tokens_with_losses(word):
        rest = MARK + word
        tokens = longest_matches(rest, entries)
        for place, token in enumerate(tokens):
            instead = token if token in alphabet else longest_matches(token, entries - {token})[0]
            without = 1 + len(longest_matches(rest.removeprefix(instead), entries))
            yield token, without - len(tokens[place:])
            rest = rest.removeprefix(token)

    is_kept = np.array([candidate in entries for candidate in candidates])
    lattice = Lattice(counted, candidates, threads=2, start_mark=MARK)
    tally = lattice.tally(tally_longest_matches, is_kept, np.ones(len(candidates)))
    assert [sums.tolist() for sums in tally] == plain_tally(words, candidates, tokens_with_losses)
    assert tally.losses.any()


def test_a_word_is_spelled_if_each_character_has_the_form_for_its_place():
    words = ["a", "b", "ab", "ba", "aa", "ab語", "abb"]
    may_start, may_follow = np.zeros((2, POINTS), np.uint8)
    may_start[ord("a")] = may_follow[ord("b")] = 1
    is_spelled = np.empty(len(words), np.uint8)
    mark_spelled(make_words([word.encode() for word in words], [1] * len(words)), may_start, may_follow, is_spelled)
    assert list(itertools.compress(words, is_spelled)) == ["a", "ab", "abb"]


def test_characters_are_counted_by_their_place():
    words, counted = random_words(random.Random(0))
    as_first, as_later = Counter(), Counter()
    for word, (count, _) in words.items():
        as_first[word[0]] += count
        for character in word[1:]:
            as_later[character] += count
    characters = characters_of(counted.words)
    assert by_character(characters.as_first) == as_first
    assert by_character(characters.as_later) == as_later
    assert characters.lengths.tolist() == list(map(len, words))
