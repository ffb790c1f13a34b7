"""The second pass of an audit: the words of the sampled passages, and what each costs when it is encoded alone."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from tokpipe.audit.measuring.documents import AuditInput, Documents, Identities
from tokpipe.audit.measuring.moments import (
    SAMPLED_BYTES,
    SAMPLED_SHARE,
    WORD_COUNT,
    blank_measures,
    measures_of,
    moments_of,
)
from tokpipe.audit.measuring.passages import DocumentFinder, Ranges, SampledDocument, draw_passages
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.audit.measuring.word_tables import merge_words
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.settings.auditing import BY_LINE, Auditing
from tokpipe.text.words import FoundWords, find_words

EXCERPT_LENGTH = 110  # characters
_SHORT_EXCERPT = EXCERPT_LENGTH // 3  # bytes

# The baseline of whole words is tested on held-out text: one in so many documents or, in a language with few
# documents, one in so many runs of words.
_HELD_OUT_ONE_IN = 10
_FEW_DOCUMENTS = 50
_RUN_LENGTH = 100

_MOST_UNMERGED_TABLES = 8  # of one language's words


class Excerpt(NamedTuple):
    """The start of a passage, which the page may show as an example. Of a language's excerpts, it shows the least."""

    is_short: bool
    key: int
    text: str  # one character longer than EXCERPT_LENGTH if it was cut off


class WordCounts(NamedTuple):
    """What the second pass found in one language."""

    moments: Array  # see moments.py
    words: pa.Table  # see word_tables.py
    excerpt: Excerpt


def measure_words(
    text: AuditInput, counted: TokenCounts, subjects: list[Subject], settings: Auditing
) -> dict[str, WordCounts]:
    """Draw a sample of each language of a text that has been counted, and count its words."""
    passages = draw_passages(counted, settings)
    few_documents = frozenset(lang for lang, total in counted.totals.items() if total.documents < _FEW_DOCUMENTS)
    per_block = _CountBlock(passages, subjects, settings, few_documents)
    sums = {lang: _RunningSum() for lang in counted.totals}
    for block, languages in text.scan("Counting words", per_block, only=passages):
        for lang, found in languages.items():
            sums[lang].add(block, found)
    # Each sum is dropped as it is finished, to free its tables.
    return {lang: sums.pop(lang).result() for lang in counted.totals}


class _RunningSum:
    """Adds up one language's `WordCounts` over blocks, which come in any order."""

    def __init__(self) -> None:
        self._moments: dict[Block, Array] = {}
        self._tables: list[pa.Table] = []
        self._excerpts: list[Excerpt] = []

    def add(self, block: Block, found: WordCounts) -> None:
        if len(self._tables) >= _MOST_UNMERGED_TABLES:
            self._tables = [merge_words(self._tables)]
        self._tables.append(found.words)
        self._moments[block] = found.moments
        self._excerpts.append(found.excerpt)

    def result(self) -> WordCounts:
        # In a fixed order, so that sums of floats are the same for any number of workers.
        in_order = [self._moments[block] for block in sorted(self._moments)]
        return WordCounts(functools.reduce(np.add, in_order), merge_words(self._tables), min(self._excerpts))


@dataclass
class _Sample:
    """One language's passages in one block."""

    # For each passage.
    passages: list[str] = field(default_factory=list)
    document_numbers: list[int] = field(default_factory=list)
    # For each document.
    sampled_bytes: list[int] = field(default_factory=list)
    sampled_shares: list[float] = field(default_factory=list)
    held_out: list[bool] = field(default_factory=list)
    round_trips: list[list[bool]] = field(default_factory=list)  # under each subject
    excerpts: list[Excerpt] = field(default_factory=list)

    def add_passages(self, document: SampledDocument, text: bytes) -> str:
        """Add the passages and the sizes of the next document. Return its first passage."""
        passages = document.cut_passages(text)
        drawn_bytes = sum(map(len, document.ranges))
        for passage in passages:
            self.passages.append(passage.decode())
            self.document_numbers.append(len(self.sampled_bytes))
        # Decoded text may differ in size from its source, whose bytes the sums are scaled by.
        self.sampled_bytes.append(sum(map(len, passages)) * document.size // len(text) if text else drawn_bytes)
        self.sampled_shares.append(drawn_bytes / document.size)
        return self.passages[-len(passages)]


@dataclass(frozen=True)
class _CountBlock:
    """Counts the words of one block's passages."""

    passages: dict[Block, dict[str, Ranges]]
    subjects: list[Subject]
    settings: Auditing
    few_documents: frozenset[str]  # the languages that hold out runs of words, not documents

    def __call__(self, block: Block, all_documents: Iterator[Documents]) -> dict[str, WordCounts]:
        finder = DocumentFinder(self.passages.get(block, {}))
        samples: dict[str, _Sample] = defaultdict(_Sample)
        for documents in all_documents:
            if sampled := list(finder.find(documents.sizes())):
                self._add_documents(samples, documents, sampled)
        return {lang: self._count(sample, lang) for lang, sample in samples.items()}

    def _add_documents(self, samples: dict[str, _Sample], documents: Documents, sampled: list[SampledDocument]) -> None:
        rows = np.array([document.row for document in sampled])
        texts = documents.texts(rows)
        identities = documents.identities(rows)
        are_held_out = identities.text_hashes % np.uint64(_HELD_OUT_ONE_IN) == 0
        round_trips = np.zeros((len(rows), len(self.subjects)), bool)
        for subject in self.subjects:
            if subject.tokenizer:
                round_trips[:, subject.number] = documents.round_trips(rows, texts, subject.tokenizer)
        for document, text, key, is_held_out, comes_back in zip(
            sampled, texts, self._excerpt_keys(identities), are_held_out.tolist(), round_trips.tolist(), strict=True
        ):
            sample = samples[document.lang]
            first_passage = sample.add_passages(document, text)
            sample.held_out.append(is_held_out)
            sample.round_trips.append(comes_back)
            sample.excerpts.append(self._excerpt(first_passage, document.ranges[0].start, key))

    def _excerpt_keys(self, identities: Identities) -> list[int | str]:
        """Return a key for each document. Translations share one, so that each language shows the same text."""
        if self.settings.aligned_by is None:
            return list(identities.text_hashes.tolist())
        if self.settings.aligned_by == BY_LINE:
            return list(identities.positions.tolist())
        return list(identities.ids.to_pylist())

    def _excerpt(self, passage: str, start: int, document_key: int | str) -> Excerpt:
        return Excerpt(
            is_short=not self.settings.reference and len(passage.encode()) < _SHORT_EXCERPT,
            key=xxhash.xxh3_64_intdigest(f"{document_key} {start}".encode()),
            text=passage.lstrip()[: EXCERPT_LENGTH + 1],
        )

    def _count(self, sample: _Sample, lang: str) -> WordCounts:
        measures = self._document_measures(sample)
        document_of_passage = np.array(sample.document_numbers)
        document_is_held_out = np.array(sample.held_out)
        tables = []
        for found in find_words(sample.passages, self.settings.words):
            document_of_word = document_of_passage[found.text_numbers]
            if lang in self.few_documents:
                run_of_word = found.places // _RUN_LENGTH
                is_held_out = run_of_word % _HELD_OUT_ONE_IN == _HELD_OUT_ONE_IN - 1
            else:
                is_held_out = document_is_held_out[document_of_word]
            lengths = [subject.word_lengths(found.distinct) for subject in self.subjects]
            _add_word_measures(measures, document_of_word, found.word_numbers, lengths)
            tables.append(self._word_table(found, is_held_out, lengths))
        return WordCounts(moments_of(measures), merge_words(tables), min(sample.excerpts))

    def _document_measures(self, sample: _Sample) -> Array:
        """Return a row of measures for each document, without those of its words."""
        measures = blank_measures(len(sample.sampled_bytes), len(self.subjects))
        measures[:, SAMPLED_BYTES] = sample.sampled_bytes
        measures[:, SAMPLED_SHARE] = sample.sampled_shares
        round_trips = np.array(sample.round_trips)
        for subject in self.subjects:
            own = measures_of(subject.number)
            measures[:, own.round_trip] = round_trips[:, subject.number] * measures[:, SAMPLED_SHARE]
        return measures

    def _word_table(self, found: FoundWords, is_held_out: Array, lengths: list[Array]) -> pa.Table:
        columns = {
            "word": found.distinct,
            "count": np.bincount(found.word_numbers),
            "held_out": np.bincount(found.word_numbers[is_held_out], minlength=len(found.distinct)),
        }
        for subject in self.subjects:
            columns[subject.column] = lengths[subject.number]
        return pa.table(columns)


def _add_word_measures(measures: Array, document_of_word: Array, word_numbers: Array, lengths: list[Array]) -> None:
    """Add some words to their documents' measures. `lengths` has the tokens of the distinct words, by subject."""

    def sum_by_document(values: Array | None) -> Array:
        return np.bincount(document_of_word, weights=values, minlength=len(measures))

    measures[:, WORD_COUNT] += sum_by_document(None)
    for subject_number, distinct_lengths in enumerate(lengths):
        own = measures_of(subject_number)
        tokens = distinct_lengths[word_numbers]
        measures[:, own.word_tokens] += sum_by_document(tokens)
        measures[:, own.continued_words] += sum_by_document(tokens > 1)
