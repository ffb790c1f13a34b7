"""Finding the words in a block's sampled passages, and what each costs when it is encoded alone."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from tokpipe.audit.sampling import Cursor, Hit, Windows
from tokpipe.audit.sources import Documents
from tokpipe.audit.subjects import Subject
from tokpipe.corpus.scan import Block
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.kernels.jit import Array
from tokpipe.kernels.simd import padded
from tokpipe.settings.auditing import BY_LINE, Auditing
from tokpipe.text.arrays import buffers, from_buffers
from tokpipe.text.words import find_words

# What is known of each sampled document. The last three come once for each subject.
ONE, SAMPLED_BYTES, WORDS, SHARE, WORD_TOKENS, CONTINUED, SURVIVED = range(7)
PER_SUBJECT = 3
HELD_OUT = 10  # one in so many documents; of a language with few, one in so many runs of words
FEW_DOCUMENTS, RUN = 50, 100
EXCERPT = 110  # characters


class WordSums(NamedTuple):
    moments: Array  # the products of each two of those, summed over documents: all that ratios and intervals need
    words: pa.Table  # word, count, held_out, and each subject's tokens under its number
    excerpt: tuple[int, str]  # of all, the one with the least key is shown


def merge_words(tables: Sequence[pa.Table]) -> pa.Table:
    """One row for each word. Its counts are summed; its tokens are the same in every row."""
    whole, counter = pa.concat_tables(tables), WordCounter()
    data, offsets = buffers(whole["word"].combine_chunks())
    numbers = np.empty(len(whole), np.int64)
    counter.add(Words(padded(data), offsets, np.zeros_like(numbers)), numbers)
    rows = np.empty(len(counter.words().counts), np.int64)
    rows[numbers] = np.arange(len(whole))
    columns = {"word": from_buffers(*counter.words()[:2])}
    for name, column in ((name, whole[name].to_numpy()) for name in whole.column_names[1:]):
        is_count = name in ("count", "held_out")
        columns[name] = np.bincount(numbers, column, len(rows)).astype(column.dtype) if is_count else column[rows]
    return pa.table(columns)


@dataclass
class _Sample:
    """One language's passages in one block."""

    passages: list[str] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)  # each passage's document
    documents: list[tuple[float, ...]] = field(default_factory=list)  # bytes, share, held out, and survival per subject
    excerpt: tuple[int, str] = (1 << 65, "")


@dataclass(frozen=True)
class CountWords:
    windows: dict[Block, dict[str, Windows]]
    subjects: list[Subject]
    settings: Auditing
    few_documents: frozenset[str]

    def __call__(self, block: Block, parts: Iterator[Documents]) -> dict[str, WordSums]:
        cursor, samples = Cursor(self.windows.get(block, {})), dict[str, _Sample]()
        for part in parts:
            for (lang, _), hits in itertools.groupby(cursor.hits(*part.measures()), lambda hit: hit[:2]):
                self._take(part, list(hits), samples.setdefault(lang, _Sample()))
        return {lang: self._measure(sample, lang in self.few_documents) for lang, sample in samples.items()}

    def _take(self, part: Documents, hits: list[Hit], sample: _Sample) -> None:
        row, size = hits[0].row, hits[0].size
        text, (identifier, position, digest) = part.text(row), part.name(row)
        passages, covered = [hit.passage(text) for hit in hits], sum(hit.end - hit.start for hit in hits)
        # Decoded text may differ in size from its source, whose bytes the sums are scaled by.
        taken = sum(map(len, passages)) * size // len(text) if text else covered
        survived = (bool(one.tokenizer and part.survives(row, one.tokenizer)) for one in self.subjects)
        sample.owners += [len(sample.documents)] * len(hits)
        sample.documents.append((taken, covered / size, digest % HELD_OUT == 0, *survived))
        sample.passages += map(bytes.decode, passages)
        # Translations share a key, so each language shows the same text.
        shared = {None: digest, BY_LINE: position}.get(self.settings.aligned_by, identifier)
        key = xxhash.xxh3_64_intdigest(f"{shared} {hits[0].start}".encode())
        key += (len(passages[0]) < EXCERPT // 3 and not self.settings.reference) << 64
        sample.excerpt = min(sample.excerpt, (key, sample.passages[-len(hits)].lstrip()[: EXCERPT + 1]))

    def _measure(self, sample: _Sample, by_runs: bool) -> WordSums:
        known, owners, tables = np.array(sample.documents, float), np.array(sample.owners), []
        rows = np.zeros((len(known), WORD_TOKENS + PER_SUBJECT * len(self.subjects)))
        rows[:, ONE], rows[:, SAMPLED_BYTES], rows[:, SHARE] = 1, known[:, 0], known[:, 1]
        rows[:, SURVIVED::PER_SUBJECT] = known[:, 3:] * known[:, 1:2]
        for words, codes, passages, places in find_words(sample.passages, self.settings.words):
            documents = owners[passages]
            held = places // RUN % HELD_OUT == HELD_OUT - 1 if by_runs else known[documents, 2] > 0
            table = {"word": words, "count": np.bincount(codes), "held_out": np.bincount(codes[held], None, len(words))}
            rows[:, WORDS] += np.bincount(documents, None, len(rows))
            for k, subject in enumerate(self.subjects):
                lengths = table[str(k)] = subject.word_lengths(words)
                rows[:, WORD_TOKENS + PER_SUBJECT * k] += np.bincount(documents, lengths[codes], len(rows))
                rows[:, CONTINUED + PER_SUBJECT * k] += np.bincount(documents, lengths[codes] > 1, len(rows))
            tables.append(pa.table(table))
        moments = np.einsum("di,dj->ij", rows, rows)  # not by BLAS, whose threads a worker has no cores for
        return WordSums(moments, merge_words(tables) if len(tables) > 1 else tables[0], sample.excerpt)
