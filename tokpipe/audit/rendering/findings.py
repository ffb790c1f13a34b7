"""A report's findings in plain words: a summary, and the languages that pay most, with likely causes."""

from collections import Counter
from typing import Any

import numpy as np

from tokpipe.audit.measuring.word_tables import commonest_words
from tokpipe.audit.metrics.columns import Report, Row
from tokpipe.audit.metrics.figures import MeasuredTokenizer
from tokpipe.audit.metrics.languages import Language
from tokpipe.audit.metrics.vocabulary import VocabularyFacts, script_of
from tokpipe.audit.rendering.display import cost_column, full_name, ranked
from tokpipe.log import counted
from tokpipe.text.showing import is_mark
from tokpipe.tokenizer import engine_of

_LANGUAGES_NAMED = 3
_WORDS_EXAMINED = 300  # a language's commonest, which show its script and whether it uses marks

# Past these, something is named as a cause.
_MANY_UNKNOWN_TOKENS = 0.01
_MANY_PARTIAL_TOKENS = 0.2
_MANY_WORDS_WITH_MARKS = 0.3
_FEW_ENTRIES = 2000  # in a script; or a tenth of the vocabulary, if that is less


def make_findings(report: Report, measured: MeasuredTokenizer, languages: dict[str, Language]) -> dict[str, Any]:
    """Return the findings for one tokenizer, as report.json holds them."""
    name = measured.subject.name
    rows = _comparable_rows(report, name)
    base = _base_row(rows, report["method"]["reference"])
    if base is None:
        return {"tokenizer": name, "summary": "There are no words to measure.", "languages": []}
    cost = cost_column(report).key
    costliest = [row for row in rows[:_LANGUAGES_NAMED] if row[cost] > base[cost] or len(rows) == 1]
    total = report["totals"][measured.subject.number]
    return {
        "tokenizer": name,
        "summary": _summary(report["method"], rows, base, total),
        "languages": [
            {
                "lang": row["lang"],
                "name": full_name(row),
                "cost": _cost(report["method"], row),
                "causes": _causes(row, languages[row["lang"]], measured.vocabulary),
            }
            for row in costliest
        ],
    }


def _comparable_rows(report: Report, tokenizer: str) -> list[Row]:
    """Return the rows of the languages that can be compared, the costliest first."""
    cost = cost_column(report).key
    rows = [row for row in ranked(report, tokenizer) if row[cost] and row["tokens_per_word"]]
    if report["method"]["reference"]:  # translations of one text can be compared, however short
        return rows
    with_enough_text = [row for row in rows if not row["little_text"]]
    return with_enough_text or rows


def _base_row(rows: list[Row], reference: str | None) -> Row | None:
    """Return the row that the others are compared with: the reference language's, or else the cheapest."""
    if reference:
        return next((row for row in rows if row["lang"] == reference), None)
    return rows[-1] if rows else None


def _summary(method: dict[str, Any], rows: list[Row], base: Row, total: Row) -> str:
    if method["reference"]:
        median = np.median([row["premium"] for row in rows])
        over_twice = sum(row["premium"] > 2 for row in rows)
        return (
            f"For the same content, the median language needs {median:.1f} times the tokens of {full_name(base)}, "
            f"and {over_twice} of {len(rows)} need more than twice as many. "
            f"The Gini coefficient is {total['gini']:.3f}, where 0 is equal cost. "
            f"{_window_holds(method)} {base['context_words']:,} words of {full_name(base)}."
        )
    summary = f"A word costs {total['tokens_per_word']:.2f} tokens on average."
    if len(rows) > 1:
        summary += f" The cheapest language is {full_name(base)}, at {base['tokens_per_word']:.2f}."
    return summary


def _cost(method: dict[str, Any], row: Row) -> str:
    """Return the words that follow a language's name to say what it costs."""
    if method["reference"]:
        return (
            f"pays {row['premium']:.1f} times the price "
            f"and up to {row['relative_attention']:.3g} times the attention cost. "
            f"The window holds the content of {row['context_reference_words'] or 0:,} of those words."
        )
    return (
        f"needs {row['tokens_per_word']:.2f} tokens per word. "
        f"{_window_holds(method)} {row['context_words']:,} of its words."
    )


def _window_holds(method: dict[str, Any]) -> str:
    return f"A context window of {method['context_window']:,} tokens holds"


def _causes(row: Row, language: Language, vocabulary: VocabularyFacts) -> list[str]:
    """Return the likely reasons why a language is costly."""
    words = commonest_words(language.word_table, _WORDS_EXAMINED).to_pylist()
    causes = []
    if (row["unknown_rate"] or 0) > _MANY_UNKNOWN_TOKENS:
        causes.append(f"{row['unknown_rate']:.0%} of its tokens are the unknown token")
    if (row["partial_tokens"] or 0) > _MANY_PARTIAL_TOKENS:
        causes.append(f"{row['partial_tokens']:.0%} of its tokens are partial characters")
    if engine_of(vocabulary.tokenizer).cuts_marks_off and _many_have_marks(words):
        causes.append("the split pattern cuts its vowel and tone marks from their letters")
    if shortage := _shortage_of_entries(words, vocabulary):
        causes.append(shortage)
    if not causes and row["single_token_retention"] is not None:
        causes.append(f"only {row['single_token_retention']:.0%} of its distinct words are one token")
    return causes


def _many_have_marks(words: list[str]) -> bool:
    with_marks = sum(any(map(is_mark, word)) for word in words)
    return with_marks > _MANY_WORDS_WITH_MARKS * len(words)


def _shortage_of_entries(words: list[str], vocabulary: VocabularyFacts) -> str | None:
    """Return a cause if the vocabulary has few entries in the script that the words are mostly in."""
    scripts = Counter(script for character in "".join(words) if (script := script_of(character)))
    if not scripts:
        return None
    script = max(scripts, key=lambda name: scripts[name])
    entries = vocabulary.entries_by_script[script]
    if entries >= min(_FEW_ENTRIES, vocabulary.size // 10):
        return None
    how_many = f"only {counted(entries, 'token')}" if entries else "no tokens"
    return f"the vocabulary has {how_many} in {script} script"
