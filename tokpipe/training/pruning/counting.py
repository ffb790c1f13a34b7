"""Counting the tokens that some words take if only some of a base's entries are left."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.models.bpe.model import Bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.stretches import Stretches
from tokpipe.training.pruning.source import PrunableModel, Source

_BYTES_PER_BATCH = 1 << 21  # of words; the encoder takes dozens of times as much


class Uses(NamedTuple):
    """How much each entry is used as a token, by its id in the base."""

    in_text: Array  # with each word as often as it counts
    in_words: Array  # with each distinct word once


def count_uses(source: Source, is_kept: Array, words: Words) -> Uses:
    """Encode the words with the entries that a mask marks."""
    stages = engine_of(source.tokenizer).stages
    assert stages is not None
    encoder = _with_only(source.model, is_kept).make_encoder(stages.pre_tokenizer, source.tokenizer.dtype)
    uses = Uses(np.zeros(source.size, np.int64), np.zeros(source.size, np.int64))
    for batch in in_batches(words):
        tokens = encoder.place(Stretches(batch.text, batch.bounds[:-1], batch.bounds[1:]))
        np.add.at(uses.in_text, tokens.ids, np.repeat(batch.counts, np.diff(tokens.bounds)))
        np.add.at(uses.in_words, tokens.ids, 1)
    return uses


def in_batches(words: Words) -> Iterator[Words]:
    """Yield some of the words at a time, as views of the same text."""
    firsts = np.searchsorted(words.bounds, np.arange(0, words.bounds[-1], _BYTES_PER_BATCH))
    cuts = np.unique(np.append(firsts, len(words.counts)))
    for first, past in itertools.pairwise(cuts):
        yield Words(words.text, words.bounds[first : past + 1], words.counts[first:past])


def kept_merges(model: Bpe | CharacterBpe, is_kept: Array) -> Array:
    """Return the merges whose halves and result are all kept, in their order."""
    merges = model.merge_list()
    kept: Array = merges[is_kept[merges].all(axis=1)]
    return kept


def _with_only(model: PrunableModel, is_kept: Array) -> PrunableModel:
    """Return a model that gives only the kept entries, under the ids that they have."""
    if isinstance(model, Bpe):
        entry_ids = model.entry_ids[is_kept[model.entry_ids]]
        return replace(model, entry_ids=entry_ids, listed_merges=kept_merges(model, is_kept))
    kept_ids = set(np.flatnonzero(is_kept).tolist())
    vocab = {name: entry_id for name, entry_id in model.vocab.items() if entry_id in kept_ids}
    if isinstance(model, CharacterBpe):
        merges = kept_merges(model, is_kept)
        return replace(model, vocab=vocab, merges=merges, ranks=np.arange(len(merges)))
    return replace(model, vocab=vocab)
