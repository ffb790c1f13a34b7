"""The merges that take the merge loop from bytes to the tokens of a base of characters.

Such a base lists every way to make an entry, but only one is ever taken: see `training/halves.py`.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.word_encode.tokens import NO_ID, Tokens
from tokpipe.tokenizer.encoded import EncodedTexts
from tokpipe.tokenizer.models.bpe import BYTE_ORDER
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.stretches import Stretches
from tokpipe.training.bpe.numbering import Pair
from tokpipe.training.halves import find_halves, with_uses_as_half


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
    if model.unknown_id != NO_ID:
        is_used[model.unknown_id] = False

    levels = find_halves(model)
    comes_about = with_uses_as_half(is_used, levels)
    is_applied = np.zeros(len(model.merges), bool)
    for level in levels:
        is_applied[level.ranks[comes_about[level.ids]]] = True
    return [(left, right, result) for left, right, result in model.merges[is_applied].tolist()]
