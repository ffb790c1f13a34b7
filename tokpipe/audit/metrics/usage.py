"""How many tokens each language takes under one subject, and how it uses the subject's vocabulary."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit.measuring.subjects import BYTES, WORDS, Subject
from tokpipe.audit.measuring.word_tables import commonest_words, sum_by_word
from tokpipe.audit.metrics.columns import Row
from tokpipe.audit.metrics.intervals import divide
from tokpipe.audit.metrics.languages import Language
from tokpipe.audit.metrics.vocabulary import VocabularyFacts
from tokpipe.dataset.counts import Counts
from tokpipe.kernels.arrays import Array


@dataclass(frozen=True)
class Usage:
    """The columns of one subject's rows that come from its tokens alone."""

    by_language: dict[str, Row]
    overall: Row
    # A baseline has neither of these.
    id_counts: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # over all languages
    tokens_by_size: dict[str, dict[int, int]] = field(default_factory=dict)  # by language and size of the vocabulary


def tokenizer_usage(
    vocabulary: VocabularyFacts, counts: Counts, langs: list[str], extra_sizes: tuple[int, ...]
) -> Usage:
    """Return how the languages use a tokenizer's vocabulary, and what they would cost with less of it."""
    costs_by_size = vocabulary.costs_by_size(extra_sizes)
    by_language = {}
    tokens_by_size = {}
    for lang in langs:
        own = counts.of(lang)
        by_language[lang] = vocabulary.usage(own)
        tokens_by_size[lang] = {size: int(own.id_counts @ costs[own.ids]) for size, costs in costs_by_size.items()}
    overall = counts.of_all(langs)
    return Usage(by_language, vocabulary.usage(overall), overall.by_id(vocabulary.size), tokens_by_size)


def baseline_usage(baseline: Subject, languages: dict[str, Language], vocab_size: int) -> Usage:
    """Return the tokens and unknown tokens of a baseline. That of whole words knows `vocab_size` words."""
    if baseline.name == WORDS:
        return _whole_word_usage(languages, vocab_size)
    by_language = {}
    for lang, language in languages.items():
        tokens = language.total.bytes if baseline.name == BYTES else language.total.characters
        by_language[lang] = {"tokens": tokens, "unknown_rate": 0.0}
    return Usage(by_language, overall={})


def _whole_word_usage(languages: dict[str, Language], vocab_size: int) -> Usage:
    """Return the tokens and the unknown rate of the whole-word baseline.

    A held-out word is unknown if it is not among the commonest words of the rest of the text.
    """
    tables = {lang: _scaled_to_all_text(language) for lang, language in languages.items()}
    unknown = _unknown_words(tables, vocab_size)
    held_out = {lang: _sum_in_fixed_order(table["held_out"].to_numpy()) for lang, table in tables.items()}
    by_language = {
        lang: {"tokens": round(language.words.value or 0), "unknown_rate": divide(unknown[lang], held_out[lang])}
        for lang, language in languages.items()
    }
    return Usage(by_language, overall={"unknown_rate": divide(sum(unknown.values()), sum(held_out.values()))})


def _scaled_to_all_text(language: Language) -> pa.Table:
    """Return a language's words without their spaces. `count` leaves out those that are `held_out`."""
    table = language.word_table
    seen = language.seen or 1
    counts = table["count"].to_numpy() / seen
    held_out = table["held_out"].to_numpy() / seen
    return pa.table({"word": pc.utf8_ltrim(table["word"], " "), "count": counts - held_out, "held_out": held_out})


def _unknown_words(tables: dict[str, pa.Table], vocab_size: int) -> dict[str, float]:
    """Return how many held-out words of each language are unknown."""
    all_languages = pa.concat_tables(tables.values())
    candidates = sum_by_word(all_languages).filter(pc.field("count") > 0)
    known_words = commonest_words(candidates, vocab_size).combine_chunks()
    # For all languages at once, as each call hashes the known words anew.
    is_known = pc.is_in(all_languages["word"], known_words).to_numpy()
    unknown = np.where(is_known, 0, all_languages["held_out"].to_numpy())
    ends = np.cumsum([len(table) for table in tables.values()])
    by_language = zip(tables, np.split(unknown, ends[:-1]), strict=True)
    return {lang: _sum_in_fixed_order(counts) for lang, counts in by_language}


def _sum_in_fixed_order(values: Array) -> float:
    """Return a sum of floats that does not depend on the order of a table's rows, which depends on the workers."""
    return float(np.sort(values).sum())
