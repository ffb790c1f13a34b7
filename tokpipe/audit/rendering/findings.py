"""A report's findings in plain words: a summary, and the languages that pay most, with likely causes."""

from typing import Any

import numpy as np

from tokpipe.audit.metrics.caveats import loses_text, was_seen
from tokpipe.audit.metrics.columns import Report, Row
from tokpipe.audit.metrics.figures import MeasuredTokenizer
from tokpipe.audit.metrics.languages import Language
from tokpipe.audit.metrics.scoreboard import comparable_rows
from tokpipe.audit.rendering.causes import likely_causes
from tokpipe.audit.rendering.display import cost_column, full_name, percent, ranked
from tokpipe.audit.rendering.verdict import what_is_lost

_LANGUAGES_NAMED = 3


def make_findings(report: Report, measured: MeasuredTokenizer, languages: dict[str, Language]) -> dict[str, Any]:
    """Return the findings for one tokenizer, as report.json holds them."""
    name = measured.subject.name
    method = report["method"]
    cost = cost_column(report).key
    total = report["totals"][measured.subject.number]
    all_rows = ranked(report, name)
    lost = [row["lang"] for row in all_rows if loses_text(row)]
    kept = [row for row in all_rows if not loses_text(row)]
    rows = comparable_rows(kept, cost)
    caveats = _caveats(report, total, lost)
    base = _base_row(rows, method["reference"])
    if base is None:
        return {"tokenizer": name, "summary": " ".join([*caveats, _why_no_base(method, lost)]), "languages": []}
    costliest = [row for row in rows[:_LANGUAGES_NAMED] if row[cost] > base[cost] or len(rows) == 1]
    cheaper_half = rows[len(rows) // 2 :]
    summary = _on_same_content(method, rows, base, total) if method["reference"] else _on_words(kept, rows)
    if lost:
        summary = f"The rest is of the languages that it keeps. {summary}"
    return {
        "tokenizer": name,
        "summary": " ".join([*caveats, summary]),
        "languages": [
            {
                "lang": row["lang"],
                "name": full_name(row),
                "cost": _cost(method, row, base),
                "causes": likely_causes(row, cheaper_half, languages, measured.vocabulary),
            }
            for row in costliest
        ],
    }


def _caveats(report: Report, total: Row, lost: list[str]) -> list[str]:
    """Return the sentences that must be read before a tokenizer's figures."""
    name = total["tokenizer"]
    caveats = []
    if lost:
        caveats.append(f"It {what_is_lost(report, name, _LANGUAGES_NAMED)}.")
    if was_seen(total):
        caveats.append(f"It was trained on {percent(total['seen_in_training'])} of this text, which flatters it.")
    return caveats


def _why_no_base(method: dict[str, Any], lost: list[str]) -> str:
    if method["reference"] in lost:
        return "The reference is among what it loses, so there is no premium."
    return "There are no other words to measure." if lost else "There are no words to measure."


def _base_row(rows: list[Row], reference: str | None) -> Row | None:
    """Return the row that the others are compared with: the reference language's, or else the cheapest."""
    if reference:
        return next((row for row in rows if row["lang"] == reference), None)
    return rows[-1] if rows else None


def _on_same_content(method: dict[str, Any], rows: list[Row], base: Row, total: Row) -> str:
    median = np.median([row["premium"] for row in rows])
    over_twice = sum(row["premium"] > 2 for row in rows)
    return (
        f"For the same content, the median language needs {median:.1f} times the tokens of {full_name(base)}, "
        f"and {over_twice} of {len(rows)} need more than twice as many. "
        f"The Gini coefficient is {total['gini']:.3f}, where 0 is equal cost. "
        f"{_window_holds(method)} {_about(base)}{base['context_words']:,} words of {full_name(base)}."
    )


def _on_words(kept: list[Row], compared: list[Row]) -> str:
    cheapest = compared[-1]
    average = sum(row["tokens"] for row in kept) / sum(row["words"] for row in kept)
    summary = f"A word costs {_about(*kept)}{average:.2f} tokens on average."
    if len(compared) > 1 and not was_seen(cheapest):  # a text that is known by heart says nothing of its language
        cost = f"{_about(cheapest)}{cheapest['tokens_per_word']:.2f}"
        summary += f" The cheapest language is {full_name(cheapest)}, at {cost}."
    return summary


def _cost(method: dict[str, Any], row: Row, base: Row) -> str:
    """Return the words that follow a language's name to say what it costs."""
    if method["reference"]:
        return (
            f"pays {row['premium']:.1f} times the price "
            f"and up to {row['relative_attention']:.3g} times the attention cost. "
            f"The window holds the content of {_about(base)}{row['context_reference_words'] or 0:,} of those words."
        )
    return (
        f"needs {_about(row)}{row['tokens_per_word']:.2f} tokens per word. "
        f"{_window_holds(method)} {_about(row)}{row['context_words']:,} of its words."
    )


def _about(*rows: Row) -> str:
    """Return the word that goes before a figure on some rows' words, if it is estimated from a sample."""
    return "about " if any(row["sampled"] for row in rows) else ""


def _window_holds(method: dict[str, Any]) -> str:
    return f"A context window of {method['context_window']:,} tokens holds"
