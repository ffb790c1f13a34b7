"""The merges that take the merge loop from bytes to the tokens of a base of characters.

Such a base lists every way to make an entry, but only one is ever taken: the way in which the entry's own text is
merged, as a token's characters merge alike whatever stands around them.
"""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.word_encode.tokens import NO_ID, Tokens
from tokpipe.tokenizer.encoded import EncodedTexts
from tokpipe.tokenizer.models.bpe import BYTE_ORDER
from tokpipe.tokenizer.models.bpe.model import RESULT
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.stretches import Stretches
from tokpipe.training.bpe.numbering import Pair


def spell_out(characters: Iterable[str]) -> tuple[list[Pair], dict[str, int]]:
    """Return the merges that make some characters of their bytes, and the number that each character then has."""
    numbers = {bytes([byte]): number for number, byte in enumerate(BYTE_ORDER)}
    merges: list[Pair] = []
    by_character = {}
    for character in sorted(characters):
        content = character.encode()
        for size in range(2, len(content) + 1):
            if content[:size] not in numbers:
                merges.append((numbers[content[: size - 1]], numbers[content[size - 1 : size]]))
                numbers[content[:size]] = len(numbers)
        by_character[character] = numbers[content]
    return merges, by_character


def encode_words(model: CharacterBpe, words: Words) -> EncodedTexts:
    """Return the tokens that a model makes of each word, with no ▁ put before it."""
    stretches = Stretches(words.text, words.bounds[:-1], words.bounds[1:])
    no_places = np.empty(0, np.int64)
    ids = np.empty(stretches.size + OVERRUN, np.uint32)
    tokens = Tokens(ids, np.zeros(len(words.bounds), np.int64), no_places, no_places)
    model.make_kernel()(stretches, tokens)
    return EncodedTexts(ids[: tokens.bounds[-1]], tokens.bounds)


def merges_behind(model: CharacterBpe, words: Words) -> list[tuple[int, int, int]]:
    """Return by rank the merges that a model applies to some words, as the ids of both halves and of the result."""
    is_used = np.zeros(model.entry_bytes.vocab_size, bool)
    is_used[encode_words(replace(model, ignore_merges=False), words).ids] = True
    is_used[model.byte_ids[model.byte_ids != NO_ID]] = False  # their names are not their text
    used = [name for name, entry_id in model.vocab.items() if is_used[entry_id] and entry_id != model.unknown_id]

    lefts, rights, _ = model.merges.T.tolist()
    ranks = dict(zip(zip(lefts, rights, strict=True), range(len(lefts)), strict=True))
    applied: set[int] = set()
    for name in used:
        applied.update(_ranks_applied([model.vocab.get(character, NO_ID) for character in name], ranks, model))
    return [(left, right, result) for left, right, result in model.merges[sorted(applied)].tolist()]


def _ranks_applied(symbols: list[int], ranks: dict[Pair, int], model: CharacterBpe) -> list[int]:
    """Merge some symbols as the model does, and return the rank of each merge on the way."""
    applied = []
    while possible := [(ranks[pair], place) for place, pair in enumerate(itertools.pairwise(symbols)) if pair in ranks]:
        rank, place = min(possible)
        symbols[place : place + 2] = [int(model.merges[rank, RESULT])]
        applied.append(rank)
    return applied
