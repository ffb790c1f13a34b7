"""The scoreboard as people read it, the same in the terminal and on the page."""

from typing import NamedTuple

from tokpipe.audit.metrics.caveats import was_seen
from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.scoreboard import Score
from tokpipe.audit.rendering.display import LOSS_MARK, SEEN_MARK, percent
from tokpipe.log import counted

_UNKNOWN = "not known"


class ShownScore(NamedTuple):
    """One tokenizer's line of the scoreboard."""

    tokenizer: str
    marks: str
    cells: dict[str, str]  # by title


def show_scores(report: Report) -> list[ShownScore]:
    """Return the lines of the scoreboard, the best first."""
    names = {row["lang"]: row["language"] or row["lang"] for row in report["rows"]}
    is_parallel = bool(report["method"]["reference"])
    shown = []
    for score in report["scoreboard"]:
        loss_mark = f" {LOSS_MARK}" if score["loses_text"] else ""
        cells = {
            "Tokens": f"{score['tokens']:,}",
            "Against the best": _against_best(score),
            "Worst language": _worst_language(score, names, "×" if is_parallel else " a word") + loss_mark,
            "Evenness (Gini)": ("-" if score["gini"] is None else f"{score['gini']:.3f}") + loss_mark,
            "Text lost": _text_lost(score),
            "Seen in training": _share(score["seen_in_training"]),
            "Vocabulary size": f"{score['vocab_size']:,}",
        }
        seen_mark = f" {SEEN_MARK}" if was_seen(score) else ""
        shown.append(ShownScore(score["tokenizer"], loss_mark + seen_mark, cells))
    return shown


def _against_best(score: Score) -> str:
    if score["against_best"] is None or not score["comparable"]:
        return "-"
    text = f"{score['against_best']:.3f}×"
    if score["against_best_low"] != score["against_best_high"]:
        text += f" ±{(score['against_best_high'] - score['against_best_low']) / 2:.3f}"
    return text


def _worst_language(score: Score, names: dict[str, str], unit: str) -> str:
    if score["worst_language"] is None:
        return "-"
    return f"{names[score['worst_language']]} ({score['worst_cost']:.1f}{unit})"


def _text_lost(score: Score) -> str:
    languages = f" ({counted(len(score['loses_text']), 'language')})" if score["loses_text"] else ""
    return _share(score["characters_lost"]) + languages


def _share(share: float | None) -> str:
    return _UNKNOWN if share is None else percent(share)
