"""The second pass of an audit: the words of the sampled passages, and what each costs when it is encoded alone."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from tokpipe.audit.measuring.documents import AuditInput, Documents, Identities, Sampled
from tokpipe.audit.measuring.moments import (
    SAMPLED_BYTES,
    SAMPLED_SHARE,
    WORD_COUNT,
    blank_measures,
    measures_of,
    moments_of,
)
from tokpipe.audit.measuring.passages import DocumentFinder, Draw, cut_passages, draw_passages
from tokpipe.audit.measuring.subjects import BYTES, Subject
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.audit.measuring.word_tally import TalliedWords, WordTally
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.machine_code.loading import preloading
from tokpipe.settings.auditing import BY_LINE, Auditing
from tokpipe.text.arrays import buffers
from tokpipe.text.labels import group_rows
from tokpipe.text.words import find_words
from tokpipe.tokenizer import engine_of
from tokpipe.workers.freed_memory import keep_freed_memory

EXCERPT_LENGTH = 110  # characters
_SHORT_EXCERPT = EXCERPT_LENGTH // 3  # bytes

# The baseline of whole words is tested on held-out text: one in so many documents or, in a language with few
# documents, one in so many runs of words.
_HELD_OUT_ONE_IN = 10
_FEW_DOCUMENTS = 50
_RUN_LENGTH = 100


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


class MeasuredWords(NamedTuple):
    """What the second pass found."""

    by_language: dict[str, WordCounts]
    of_all: pa.Table  # each word of any language, with its tokens in each subject's column


class _BlockWords(NamedTuple):
    """What a worker sends for one block. Languages are known by their numbers."""

    moments: dict[int, Array]
    excerpts: dict[int, Excerpt]
    words: TalliedWords


@preloading()
def load_word_pass() -> None:
    """Load most of the kernels and tables of this pass, so that workers that are forked later have them."""
    importlib.import_module("numpy.random")  # which NumPy imports at its first use
    tally = WordTally([Subject(0, BYTES)])
    for found in find_words(pa.array(["a"], pa.large_string()), "icu"):
        tally.add_occurrences(found.words, langs=np.zeros(1, np.int64), is_held_out=np.zeros(1, bool))


def measure_words(text: AuditInput, counted: TokenCounts, subjects: list[Subject], settings: Auditing) -> MeasuredWords:
    """Draw a sample of each language of a text that has been counted, and count its words."""
    draw = draw_passages(counted, settings)
    has_few_documents = np.array([total.documents < _FEW_DOCUMENTS for total in counted.totals.values()])
    per_block = _CountBlock(draw, subjects, settings, has_few_documents)
    tally = WordTally(subjects)
    moments_by_block = {}
    excerpts: dict[int, Excerpt] = {}
    for block, found in text.scan("Counting words", per_block, only=draw.blocks):
        tally.add(found.words)
        moments_by_block[block] = found.moments
        for lang, excerpt in found.excerpts.items():
            excerpts[lang] = min(excerpt, excerpts.get(lang, excerpt))

    moments: dict[int, Array] = {}
    for block in sorted(moments_by_block):  # so that sums of floats are the same for any number of workers
        for lang, more in moments_by_block[block].items():
            moments[lang] = moments.get(lang, 0) + more
    tally.sum_uses()
    words = tally.result()
    tables = words.tables_by_language(subjects, len(draw.langs))
    by_language = {label: WordCounts(moments[k], tables[k], excerpts[k]) for k, label in enumerate(draw.langs)}
    return MeasuredWords(by_language, words.table_of_all(subjects))


@dataclass(frozen=True)
class _CountBlock:
    """Counts the words of one block's passages."""

    draw: Draw
    subjects: list[Subject]
    settings: Auditing
    has_few_documents: Array  # by language. Such a one holds out runs of words, not documents

    def __call__(self, block: Block, all_documents: Iterator[Documents]) -> _BlockWords:
        keep_freed_memory()
        finder = DocumentFinder(self.draw, block)
        tally = WordTally(self.subjects)
        excerpts: dict[int, Excerpt] = {}
        langs = [np.zeros(0, np.int64)]
        measures = [blank_measures(0, len(self.subjects))]
        for documents in all_documents:
            sampled = finder.find(documents.sizes())
            if len(sampled.rows):
                langs.append(sampled.langs)
                measures.append(self._measure(documents, sampled, tally, excerpts))
        moments = _moments_by_language(np.concatenate(langs), np.vstack(measures))
        return _BlockWords(moments, excerpts, tally.result().narrowed())

    def _measure(self, documents: Documents, sampled: Sampled, tally: WordTally, excerpts: dict[int, Excerpt]) -> Array:
        """Return a row of measures for each sampled document, and add its words and its excerpt."""
        passages, text_sizes = cut_passages(documents, sampled)
        identities = documents.identities(sampled.rows)
        measures = self._document_measures(documents, sampled, passages, text_sizes)
        self._keep_least_excerpts(excerpts, sampled, passages, identities)

        document_of_passage = sampled.by_passage(np.arange(len(sampled.rows)))
        document_is_held_out = identities.text_hashes % np.uint64(_HELD_OUT_ONE_IN) == 0
        for found in find_words(passages, self.settings.words):
            document_of_word = document_of_passage[found.text_numbers]
            langs = sampled.langs[document_of_word]
            is_held_out = document_is_held_out[document_of_word]
            by_runs = self.has_few_documents[langs]
            is_held_out[by_runs] = found.places[by_runs] // _RUN_LENGTH % _HELD_OUT_ONE_IN == _HELD_OUT_ONE_IN - 1
            _add_word_measures(measures, document_of_word, tally.add_occurrences(found.words, langs, is_held_out))
        return measures

    def _document_measures(self, documents: Documents, sampled: Sampled, passages: pa.Array, sizes: Array) -> Array:
        """Return a row of measures for each document, without those of its words. `sizes` are those of the texts."""
        drawn_bytes = np.add.reduceat(sampled.drawn.ends - sampled.drawn.starts, sampled.bounds[:-1])
        cut_bytes = np.diff(buffers(passages).offsets[sampled.bounds])
        measures = blank_measures(len(sampled.rows), len(self.subjects))
        # Decoded text may differ in size from its source, whose bytes the sums are scaled by.
        measures[:, SAMPLED_BYTES] = np.where(sizes, cut_bytes * sampled.sizes // np.maximum(1, sizes), drawn_bytes)
        measures[:, SAMPLED_SHARE] = drawn_bytes / sampled.sizes
        for subject in self.subjects:
            if subject.tokenizer:
                is_lossless = engine_of(subject.tokenizer).is_lossless
                comes_back = is_lossless or documents.round_trips(sampled.rows, subject.tokenizer)
                measures[:, measures_of(subject.number).round_trip] = comes_back * measures[:, SAMPLED_SHARE]
        return measures

    def _keep_least_excerpts(
        self, least: dict[int, Excerpt], sampled: Sampled, passages: pa.Array, identities: Identities
    ) -> None:
        """Make each document's first passage its language's excerpt, if that is less than the one so far."""
        firsts = sampled.bounds[:-1]
        are_short = np.diff(buffers(passages).offsets)[firsts] < (0 if self.settings.reference else _SHORT_EXCERPT)
        starts = sampled.drawn.starts[firsts].tolist()
        keys = map(_excerpt_key, self._document_keys(identities), starts)
        for lang, first, is_short, key in zip(sampled.langs.tolist(), firsts, are_short.tolist(), keys, strict=True):
            if lang not in least or Excerpt(is_short, key, text="") < least[lang]:
                excerpt = Excerpt(is_short, key, passages[first].as_py().lstrip()[: EXCERPT_LENGTH + 1])
                least[lang] = min(excerpt, least.get(lang, excerpt))

    def _document_keys(self, identities: Identities) -> list[int | str]:
        """Return a key for each document. Translations share one, so that each language shows the same text."""
        if self.settings.aligned_by is None:
            return list(identities.text_hashes.tolist())
        if self.settings.aligned_by == BY_LINE:
            return list(identities.positions.tolist())
        return list(identities.ids.to_pylist())


def _excerpt_key(document_key: int | str, start: int) -> int:
    return xxhash.xxh3_64_intdigest(f"{document_key} {start}".encode())


def _moments_by_language(langs: Array, measures: Array) -> dict[int, Array]:
    numbers, rows, bounds = group_rows(langs)
    return {lang: moments_of(measures[rows[bounds[k] : bounds[k + 1]]]) for k, lang in enumerate(numbers.tolist())}


def _add_word_measures(measures: Array, document_of_word: Array, lengths: Array) -> None:
    """Add some words to their documents' measures. `lengths` has a row for each subject, with the words' tokens."""
    firsts = np.flatnonzero(np.diff(document_of_word, prepend=-1))  # each document's words follow each other
    documents = document_of_word[firsts]
    measures[documents, WORD_COUNT] += np.diff(firsts, append=len(document_of_word))
    for subject_number, tokens in enumerate(lengths):
        own = measures_of(subject_number)
        measures[documents, own.word_tokens] += np.add.reduceat(tokens, firsts, dtype=np.int64)
        measures[documents, own.continued_words] += np.add.reduceat(tokens > 1, firsts, dtype=np.int64)
