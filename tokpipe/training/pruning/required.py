"""The entries that stay whatever the corpus is."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.configuration import listed_names, token_text
from tokpipe.tokenizer.formats.sentencepiece_file import MARK
from tokpipe.tokenizer.models.bpe.model import NO_ID, Bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.tokenizer.models.wordpiece import WordPiece
from tokpipe.training.pruning.id_places import id_places
from tokpipe.training.pruning.source import Source


def named_ids(source: Source) -> list[int]:
    """Return the added tokens, and the entries that have a role or that the files refer to."""
    engine = engine_of(source.tokenizer)
    vocabulary = engine.vocabulary
    configuration = engine.definition.configuration
    ids = [vocabulary.unknown_id, vocabulary.eos_id, vocabulary.bos_id]
    ids += [token.id for token in source.file.added]
    ids += [place.id for place in id_places(source.file.document, configuration)]
    names = list(listed_names(configuration).values())
    for key, value in configuration.items():
        if key.endswith(("_token", "_tokens")):
            names += _token_names(value)
    ids += [source.file.vocab[name] for name in names if name in source.file.vocab]
    return [one for one in ids if one is not None and 0 <= one < source.size and source.file.names[one]]


def _token_names(value: Any) -> Iterator[str]:
    """Yield the text of a configuration's token, or of each in a list or a table of them."""
    if text := token_text(value):
        yield text
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _token_names(member)


def byte_ids(source: Source) -> Array:
    """Return the entries that are single bytes, be they the alphabet or what a character falls back on."""
    if isinstance(source.model, WordPiece):
        return np.zeros(0, np.int64)
    ids: Array = source.model.byte_ids[source.model.byte_ids != NO_ID]
    return ids


def spelling_ids(source: Source) -> list[int]:
    """Return the entries without which a text that the base can spell would have an unknown token, or change."""
    model = source.model
    if isinstance(model, Bpe):
        return []
    if isinstance(model, WordPiece):
        return _of_wordpiece(source, model)
    return _of_characters(source, model)


def _of_characters(source: Source, model: CharacterBpe | Unigram) -> list[int]:
    """Return the characters that bytes cannot stand in for, and the entries with one that has no entry of its own."""
    # A blank's mark would be decoded as itself if it were spelled in bytes.
    marks = {MARK, *(step.get("replacement") for step in source.file.steps("pre_tokenizer"))}
    has_byte = (model.byte_ids != NO_ID).tolist()
    characters = set("".join(model.vocab))
    in_bytes = {one for one in characters - marks if all(has_byte[byte] for byte in one.encode())}
    # An ASCII character would be one token as a byte too, but one that the language model has never seen.
    needed = {one for one in characters if one not in in_bytes or one.isascii()}
    ids = [model.vocab[one] for one in needed if one in model.vocab]
    if unspelled := characters - in_bytes - model.vocab.keys():
        ids += [entry_id for name, entry_id in model.vocab.items() if not unspelled.isdisjoint(name)]
    return ids


def _of_wordpiece(source: Source, model: WordPiece) -> list[int]:
    """Return the entries of one character, and those that such entries cannot spell."""
    ids = []
    for name, entry_id in model.vocab.items():
        text = source.unmarked(name)
        first = name.removesuffix(text[1:])
        spelled = [first, *(model.prefix + character for character in text[1:])]
        if len(text) == 1 or not all(one in model.vocab for one in spelled):
            ids.append(entry_id)
    return ids
