"""From what was measured to all the figures of a report."""

from dataclasses import dataclass
from typing import NamedTuple

from tokpipe.audit.measuring.checks import Checks
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.audit.measuring.words import MeasuredWords
from tokpipe.audit.metrics.columns import Row, column_types
from tokpipe.audit.metrics.intervals import divide
from tokpipe.audit.metrics.languages import Language, make_languages
from tokpipe.audit.metrics.parallel import Alignment
from tokpipe.audit.metrics.rows import add_check_columns, add_parallel_columns, language_row, total_row
from tokpipe.audit.metrics.usage import Usage, baseline_usage, tokenizer_usage
from tokpipe.audit.metrics.vocabulary import VocabularyFacts
from tokpipe.kernels.arrays import Array
from tokpipe.settings.auditing import Auditing

_NOT_IN_TOTALS = ("lang", "language")


class MeasuredTokenizer(NamedTuple):
    """A subject that is a tokenizer, with how often the text has each of its ids."""

    subject: Subject
    vocabulary: VocabularyFacts
    id_counts: Array


@dataclass(frozen=True)
class Figures:
    """The figures of a report, and what its findings and examples need beside them."""

    rows: list[Row]  # for each subject and language
    totals: list[Row]  # for each subject
    curve: list[Row]  # for each tokenizer, language and size of the vocabulary
    tokenizers: list[MeasuredTokenizer]
    languages: dict[str, Language]


def compute_figures(
    subjects: list[Subject],
    settings: Auditing,
    tokens: TokenCounts,
    words: MeasuredWords,
    checks: list[Checks],
    alignment: Alignment | None,
) -> Figures:
    """Return the figures that follow from the passes over a text."""
    languages = make_languages(tokens, words.by_language)
    columns = column_types(is_parallel=alignment is not None)
    figures = Figures(rows=[], totals=[], curve=[], tokenizers=[], languages=languages)
    for subject in subjects:
        if subject.tokenizer:
            vocabulary = VocabularyFacts(subject.tokenizer)
            usage = tokenizer_usage(vocabulary, tokens.counts[subject.number], list(languages), settings.curve_size)
            figures.tokenizers.append(MeasuredTokenizer(subject, vocabulary, usage.id_counts))
        else:
            usage = baseline_usage(subject, languages, vocab_size=figures.tokenizers[0].vocabulary.size)
        rows = {
            lang: language_row(subject, lang, language, usage.by_language[lang], settings.context_window)
            for lang, language in languages.items()
        }
        total = total_row(subject, list(rows.values()), usage.overall, words.of_all, settings.context_window)
        if subject.tokenizer:
            add_check_columns(rows, total, checks[subject.number])
        if alignment:
            add_parallel_columns(subject, rows, total, alignment)
        # Every row gets every column, in order, with None for what does not apply to it.
        figures.rows.extend({name: row.get(name) for name in columns} for row in rows.values())
        figures.totals.append({name: total.get(name) for name in columns if name not in _NOT_IN_TOTALS})
        figures.curve.extend(_curve_points(subject, usage, rows, settings.model_width))
    return figures


def _curve_points(subject: Subject, usage: Usage, rows: dict[str, Row], model_width: int) -> list[Row]:
    return [
        {
            "tokenizer": subject.name,
            "lang": lang,
            "vocab_size": size,
            "embedding_parameters": size * model_width,
            "tokens": tokens,
            "tokens_per_word": divide(tokens, rows[lang]["words"]),
        }
        for lang, tokens_by_size in usage.tokens_by_size.items()
        for size, tokens in tokens_by_size.items()
    ]
