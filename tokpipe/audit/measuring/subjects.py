"""What an audit measures: tokenizers, and on request the baselines."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.kernels.arrays import Array
from tokpipe.text.arrays import slices
from tokpipe.tokenizer import Engine, Tokenizer, engine_of
from tokpipe.tokenizer.tokenizer import distinct_names

# The baselines, each named for what it takes as one token.
BYTES = "bytes"
CHARACTERS = "characters"
WORDS = "words"


class Subject(NamedTuple):
    """A tokenizer or a baseline, under the name that the report gives it."""

    number: int  # its place among the subjects. Tokenizers come first
    name: str
    tokenizer: Tokenizer | None = None

    @property
    def column(self) -> str:
        """The name of its column, in a table that has the number of tokens under each subject."""
        return str(self.number)

    def lengths(self, texts: pa.Array) -> Array:
        """Return the number of tokens in each text. The word baseline can only be asked about single words."""
        if self.tokenizer:
            return _token_counts(texts, engine_of(self.tokenizer))
        if self.name == WORDS:
            return np.ones(len(texts), np.int64)
        if self.name == BYTES:
            return np.asarray(pc.binary_length(texts), np.int64)
        return np.asarray(pc.utf8_length(texts), np.int64)

    def word_measure(self) -> Callable[[pa.Array], Array]:
        """Return what gives the tokens in each word. A space that the tokenizer itself puts first is not charged."""
        if self.tokenizer and adds_prefix_space(self.tokenizer):
            return functools.partial(_token_counts_without_added_space, engine=engine_of(self.tokenizer))
        return self.lengths

    def word_ids(self, words: pa.Array) -> list[Array]:
        """Return the ids that `word_measure` counts, under a tokenizer."""
        assert self.tokenizer
        texts = pc.utf8_ltrim(words, " ") if adds_prefix_space(self.tokenizer) else words
        encoded = engine_of(self.tokenizer).encode(texts)
        ends = encoded.bounds[1:]
        starts = ends - self.word_measure()(words)
        return [encoded.ids[start:end] for start, end in zip(starts, ends, strict=True)]


def make_subjects(tokenizers: Sequence[Tokenizer], baselines: bool) -> list[Subject]:
    """Return the tokenizers, then the baselines if they are wanted. A tokenizer that shares its name is numbered."""
    baseline_names = [BYTES, CHARACTERS, WORDS] if baselines else []
    names = distinct_names(tokenizers, taken=baseline_names)
    subjects = [Subject(number, names[number], tokenizer) for number, tokenizer in enumerate(tokenizers)]
    for number, name in enumerate(baseline_names, len(tokenizers)):
        subjects.append(Subject(number, name))
    return subjects


def _token_counts(texts: pa.Array, engine: Engine) -> Array:
    counts = [np.zeros(0, np.int64)]
    for rows in slices(texts):
        counts.append(np.diff(engine.encode(texts[rows]).bounds))
    return np.concatenate(counts)


def adds_prefix_space(tokenizer: Tokenizer) -> bool:
    """Return whether a tokenizer puts a space before a text, as SentencePiece does."""
    return engine_of(tokenizer).vocabulary.bytes_of(tokenizer.encode("a")).startswith(b" ")


def _token_counts_without_added_space(words: pa.Array, engine: Engine) -> Array:
    """Count tokens under a tokenizer that puts a space before every text, less a lone space that the word lacks."""
    encoded = engine.encode(pc.utf8_ltrim(words, " "))
    counts: Array = np.diff(encoded.bounds)
    first_ids = np.append(encoded.ids, 0)[encoded.bounds[:-1]]  # the last word may have no id
    starts_with_lone_space = pc.equal(engine.vocabulary.entries.take(first_ids), b" ")
    space_is_added = pc.and_not(starts_with_lone_space, pc.starts_with(words, " ")).to_numpy(zero_copy_only=False)
    counts[space_is_added & (counts > 1)] -= 1
    return counts
