"""Unigram, the model of T5 and XLM-R."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.text.trie import make_trie
from tokpipe.kernels.word_encode.lattice import make_edges
from tokpipe.kernels.word_encode.tokens import NO_ID, Tokens
from tokpipe.kernels.word_encode.unigram import encode_unigram, make_places, make_tables
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.word_stages import stages_around
from tokpipe.tokenizer.models.words import WordKernel, WordModel, byte_ids_of, without_ids
from tokpipe.tokenizer.stretches import Stretches
from tokpipe.tokenizer.vocabulary import BYTE_PIECES, EntryBytes

UNKNOWN_PENALTY = 10  # an unknown character scores so much less than any entry

_ASCII_BYTES = 128

# So that no sum is infinite, in each precision.
_LARGEST_SINGLE_SCORE = 1e30
_LARGEST_DOUBLE_SCORE = 1e290


@dataclass(frozen=True, eq=False)
class Unigram(WordModel):
    """Cuts a pre-token into the entries whose scores have the highest sum."""

    description = "the model Unigram"

    entry_bytes: EntryBytes
    vocab: dict[str, int]
    scores: Array  # by id
    unknown_id: int
    unknown_score: float
    byte_ids: Array
    as_sentencepiece: bool  # or else as tokenizers, which rounds otherwise

    def __post_init__(self) -> None:
        largest = _LARGEST_SINGLE_SCORE if self.as_sentencepiece else _LARGEST_DOUBLE_SCORE
        if not np.isfinite(self.scores).all():
            raise BadTokenizerError("has a score that is no number")
        if (np.abs(self.scores[list(self.vocab.values())]) > largest).any():
            raise UnsupportedError(f"scores past {largest:g}")

    @functools.cached_property
    def is_lossless(self) -> bool:
        """It is so with an entry for each ASCII character, and pieces for the other bytes that no text is taken for."""
        ascii_ids = [self.vocab.get(chr(byte)) for byte in range(_ASCII_BYTES)]
        if self.as_sentencepiece or None in ascii_ids or (self.byte_ids[_ASCII_BYTES:] == NO_ID).any():
            return False
        if any(
            "▁" in name and self.entry_bytes.entry(entry_id) != name.encode() for name, entry_id in self.vocab.items()
        ):
            return False
        spelled_out = len(BYTE_PIECES[0]) * self.scores[np.array(ascii_ids)].min()
        return bool(self.scores[self.byte_ids[self.byte_ids != NO_ID]].max() < spelled_out)

    @property
    def keeps_most_text(self) -> bool:
        return self.is_lossless

    def make_kernel(self) -> WordKernel:
        trie = make_trie(self.vocab, self.vocab.values())
        unknown = (self.unknown_id, self.unknown_score)
        tables = make_tables(trie, self.scores, unknown, self.byte_ids, self.as_sentencepiece)
        longest_entry = max(map(len, self.vocab), default=0) or 1

        def encode(words: Stretches, out: Tokens) -> int:
            encode_unigram(words.for_kernels(), tables, make_places(words.longest), make_edges(longest_entry), out)
            return 0

        return encode

    def without(self, ids: Collection[int]) -> "Unigram":
        return replace(self, vocab=without_ids(self.vocab, ids))


def read_unigram(file: TokenizerJson) -> Stages:
    """Return the stages of a Unigram tokenizer, or raise UnsupportedError."""
    if file.unknown_id is None:
        raise UnsupportedError("Unigram without an unknown token")
    scores = np.array([score for _, score in file.model["vocab"]], np.float64)
    model = Unigram(
        entry_bytes=file.entry_bytes(),
        vocab=file.vocab,
        scores=scores,
        unknown_id=file.unknown_id,
        unknown_score=scores.min() - UNKNOWN_PENALTY,
        byte_ids=byte_ids_of(file.vocab, bool(file.model.get("byte_fallback"))),
        as_sentencepiece=False,
    )
    return stages_around(model, file)
