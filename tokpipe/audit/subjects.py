"""What an audit measures: tokenizers, and on request the baselines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.kernels.jit import Array
from tokpipe.text.arrays import slices
from tokpipe.tokenizer import Tokenizer, engine_of

BYTES, CHARACTERS, WORDS = "bytes", "characters", "words"


class Subject(NamedTuple):
    name: str
    tokenizer: Tokenizer | None = None

    def lengths(self, texts: pa.Array) -> Array:
        """Each text's tokens. The word baseline can only be asked about single words."""
        if tokenizer := self.tokenizer:
            found = (np.diff(engine_of(tokenizer).encode(texts[rows])[1]) for rows in slices(texts))
            return np.concatenate([np.zeros(0, np.int64), *found])
        if self.name == WORDS:
            return np.ones(len(texts), np.int64)
        return np.asarray((pc.binary_length if self.name == BYTES else pc.utf8_length)(texts), np.int64)

    def word_lengths(self, words: pa.Array) -> Array:
        """A tokenizer that puts its own space before every text must not be charged for it."""
        tokenizer = self.tokenizer
        if not tokenizer or not engine_of(tokenizer).vocabulary.bytes_of(tokenizer.encode("a")).startswith(b" "):
            return self.lengths(words)
        ids, bounds = engine_of(tokenizer).encode(pc.utf8_ltrim(words, " "))
        firsts = engine_of(tokenizer).vocabulary.entries.take(np.append(ids, 0)[bounds[:-1]])
        is_added = pc.and_not(pc.equal(firsts, b" "), pc.starts_with(words, " ")).to_numpy(zero_copy_only=False)
        lengths: Array = np.diff(bounds) - (is_added & (np.diff(bounds) > 1))
        return lengths


def make_subjects(tokenizers: Sequence[Tokenizer], baselines: bool) -> list[Subject]:
    extra = [BYTES, CHARACTERS, WORDS] if baselines else []
    names = [tokenizer.name for tokenizer in tokenizers] + extra
    named = (f"{name} ({k})" if names.count(name) > 1 else name for k, name in enumerate(names, 1))
    return [*map(Subject, named, tokenizers), *map(Subject, extra)]
