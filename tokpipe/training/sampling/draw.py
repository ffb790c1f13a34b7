"""What a worker does with a block of the corpus: weigh its passages, and count the words of those that are drawn.

Each passage has a seeded key, which puts it in one of many buckets. The first pass weighs each language's buckets.
Its first few are then held out, and as many of the next as fit are its sample.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.kernels.jit import Array
from tokpipe.settings import Training
from tokpipe.text.hashes import text_hashes
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.pretokenize.pretokenizer import PreTokenizer
from tokpipe.training.sampling import passages
from tokpipe.training.sampling.passages import Passages

OCTAVES, PER_OCTAVE = 32, 128  # so a bucket holds about 0.5% of all before it
BUCKETS = OCTAVES * PER_OCTAVE
PASSAGES = 256  # that a sample has at least, unless they would be too short
POOLED = ""  # stands for all languages, where they are not told apart

_EDGES = np.array([int(2 ** (64 - OCTAVES + k / PER_OCTAVE)) >> 24 << 24 for k in range(1, BUCKETS)], np.uint64)


class Weighed(NamedTuple):
    seen: dict[str, list[int]]
    buckets: dict[str, tuple[Array, Array]]  # by language: those that hold anything, and their bytes
    large: pa.Table | None  # hash, lang, bucket and size of the passages whose repeats in other blocks matter
    junk: int
    repeats: int


class Counted(NamedTuple):
    taken: dict[str, list[int]]
    words: dict[str, Words]
    held_out: pa.Table | None


@functools.lru_cache(2)
def pre_tokenizer(tokenizer: Tokenizer) -> PreTokenizer:
    assert tokenizer._definition.model
    return PreTokenizer(tokenizer._definition.model)


def count_words(counter: WordCounter, texts: pa.Array, tokenizer: Tokenizer) -> None:
    for words in pre_tokenizer(tokenizer).pieces(texts):
        counter.add(words)


def _by_language(langs: pa.Array) -> Iterator[tuple[str, Array]]:
    coded = langs.dictionary_encode()
    codes = coded.indices.to_numpy()
    return ((lang, codes == code) for code, lang in enumerate(coded.dictionary.to_pylist()))


def _first_sightings(hashes: Array, known: set[int]) -> Array:
    is_new = np.zeros(len(hashes), np.bool_)
    for k, one in enumerate(hashes.tolist()):
        is_new[k] = one not in known
        known.add(one)
    return is_new


def _mixed(keys: Array) -> Array:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(31)) * np.uint64(multiplier)
    return keys


@dataclass(frozen=True)
class Draw:
    settings: Training
    tokenizer: Tokenizer | None = None  # whose pieces are counted; without one, passages are only weighed
    ranges: dict[str, tuple[int, int]] | None = None  # by language: the bucket at which the sample starts, and ends
    repeated: dict[Block, Array] = field(default_factory=dict)  # hashes that an earlier block has too
    large: int = 1 << 62

    def __call__(self, block: Block, batches: Iterator[Batch]) -> tuple[Weighed, Counted]:
        settings, rng = self.settings, np.random.PCG64([self.settings.seed, *block])
        filters, longest = settings.filter and not settings.classic, max(settings.sample // PASSAGES, passages.SHORTEST)
        known: set[int] = set(self.repeated.get(block, np.zeros(0)).tolist())
        seen, taken, junk, repeats = Totals(), Totals(), 0, 0
        weights, counters, large, held = (
            dict[str, Array](),
            dict[str, WordCounter](),
            list[pa.Table](),
            list[pa.Table](),
        )
        for batch in batches:
            seen.add_documents(batch.lang, batch.text, batch.guessed)
            cut = passages.cut_up(batch.text, min(longest, passages.LONGEST) if filters else longest)
            sizes, keys = pc.binary_length(cut.text).to_numpy(), rng.random_raw(len(cut.text))
            if filters:
                hashes = text_hashes(cut.text)
                is_new = _first_sightings(hashes, known)
                repeats, before = repeats + int(sizes[~is_new].sum()), int(sizes[is_new].sum())
                cut, hashes = passages.without_junk(Passages(cut.text.filter(is_new), cut.rows[is_new])), hashes[is_new]
                sizes, keys = pc.binary_length(cut.text).to_numpy(), _mixed(hashes ^ np.uint64(settings.seed))
                junk += before - int(sizes.sum())
            langs, buckets = batch.lang.take(cut.rows), np.searchsorted(_EDGES, keys)
            if filters:
                columns = {"hash": hashes, "lang": langs.dictionary_encode(), "bucket": buckets, "size": sizes}
                large.append(pa.table(columns).filter(sizes >= self.large))
            starts, ends = np.zeros(len(sizes), np.int64), np.full(len(sizes), BUCKETS)
            for lang, own in _by_language(langs):
                np.add.at(weights.setdefault(lang, np.zeros(BUCKETS, np.int64)), buckets[own], sizes[own])
                starts[own], ends[own] = self.ranges.get(lang, (0, 0)) if self.ranges else (0, BUCKETS)
            if self.tokenizer and (is_held := buckets < starts).any():
                text, rows = cut.joined(is_held)
                held.append(pa.table({"lang": batch.lang.take(rows), "text": text}))
            if self.tokenizer and (is_drawn := (starts <= buckets) & (buckets < ends)).any():
                text, rows = cut.joined(is_drawn)
                taken.add_documents(langs := batch.lang.take(rows), text)
                for lang, own in [(POOLED, np.ones(1, bool))] if settings.classic else _by_language(langs):
                    counter = counters[lang] = counters.get(lang) or WordCounter()
                    count_words(counter, text if own.all() else text.filter(own), self.tokenizer)
        sparse = {lang: (np.flatnonzero(row), row[row > 0]) for lang, row in weights.items()}
        words = {lang: counter.words() for lang, counter in counters.items()}
        return (
            Weighed(seen.as_lists(), sparse, pa.concat_tables(large) if large else None, junk, repeats),
            Counted(taken.as_lists(), words, pa.concat_tables(held) if held else None),
        )
