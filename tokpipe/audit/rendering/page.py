"""report.html: one file, with no script or style from anywhere else."""

import base64
import functools
import hashlib
import math
import unicodedata
from importlib import resources
from typing import NamedTuple

import jinja2

from tokpipe.audit.metrics.columns import Report, Row
from tokpipe.audit.metrics.figures import Figures
from tokpipe.audit.rendering.chart import make_chart
from tokpipe.audit.rendering.display import (
    COLUMNS,
    MORE_COLUMNS,
    PARALLEL_COLUMNS,
    Column,
    by_dataset,
    cost_column,
    marks,
    ranked,
)
from tokpipe.audit.rendering.examples import Example, make_example
from tokpipe.log import counted
from tokpipe.text.showing import visible

_FIRST_ROWS = 25  # of a long chart or list; the rest unfold
_MOST_EXAMPLES = 2000  # languages times tokenizers
_LONGEST_BAR = 90  # percent of its room, which leaves some for its interval


def render_page(report: Report, figures: Figures) -> str:
    """Return the text of report.html."""
    rankings = {total["tokenizer"]: ranked(report, total["tokenizer"]) for total in report["totals"]}
    languages = next(iter(rankings.values()))  # the first tokenizer's ranking orders what all have in common
    cost = cost_column(report)
    all_costs = [row[cost.key] for row in report["rows"] if row[cost.key]] or [1]
    script = _read_page_part("report.js")
    template = _environment().from_string(_read_page_part("report.html.jinja"))
    return template.render(
        report=report,
        method=report["method"],
        rankings=rankings,
        languages=languages,
        datasets={name: by_dataset(report, name) for name in rankings},
        row_of={(row["tokenizer"], row["lang"]): row for row in report["rows"]},
        cost=cost,
        columns=_columns(report),
        bar_of=functools.partial(_bar, cost),
        heat_style=functools.partial(_heat_style, least=min(all_costs), most=max(all_costs)),
        charts={name: make_chart(report, name, rows) for name, rows in rankings.items()},
        examples=_examples(languages, figures),
        first_rows=_FIRST_ROWS,
        style=_read_page_part("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read_page_part(name: str) -> str:
    return (resources.files("tokpipe.audit.rendering") / "page_parts" / name).read_text(encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "visible": visible,
        "marks": marks,
        "direction": _direction,
        "thousands": "{:,}".format,
        "counted": counted,
    }
    return environment


def _columns(report: Report) -> list[Column]:
    if report["method"]["reference"]:
        return [*COLUMNS, *PARALLEL_COLUMNS, *MORE_COLUMNS]
    return [*COLUMNS, *MORE_COLUMNS]


def _examples(ranked_rows: list[Row], figures: Figures) -> dict[str, Example]:
    """Return an example for each language, or only for the costliest if there are too many."""
    most_languages = _MOST_EXAMPLES // len(figures.tokenizers)
    langs = [row["lang"] for row in ranked_rows[:most_languages]]
    return {lang: make_example(figures.languages[lang], figures.tokenizers) for lang in langs}


class _Interval(NamedTuple):
    """The line on a bar, in percent of the bar's width."""

    left: float
    width: float


class _Bar(NamedTuple):
    width: float  # in percent of its room
    interval: _Interval | None


def _bar(cost: Column, row: Row, costliest: Row) -> _Bar:
    """Return the bar of a language's cost, on the scale of the costliest."""
    value = row[cost.key]
    low = row[f"{cost.key}_low"]
    high = row[f"{cost.key}_high"]
    most = costliest[cost.key]
    width = _LONGEST_BAR * value / most
    if not (low and high and high > low):
        return _Bar(width, interval=None)
    end_of_room = most / (_LONGEST_BAR / 100)
    return _Bar(width, _Interval(left=100 * low / value, width=100 * (min(high, end_of_room) - low) / value))


def _direction(text: str) -> str:
    """Return the direction that most of a text's letters are written in."""
    classes = [unicodedata.bidirectional(character) for character in text]
    right_to_left = classes.count("R") + classes.count("AL")
    return "rtl" if right_to_left > classes.count("L") else "ltr"


def _heat_style(value: float | None, least: float, most: float) -> str:
    """Return a cell's colours, from pale for the cheapest to dark for the costliest, on a log scale."""
    if not value:
        return ""
    full_scale = max(math.log(most / least), math.log(2))  # so that small differences stay pale
    heat = math.log(value / least) / full_scale
    hue = 48 - 52 * heat
    lightness = 96 - 68 * heat
    text_colour = "#fff" if lightness < 49 else "#000"
    return f"background:hsl({hue:.0f} 78% {lightness:.0f}%);color:{text_colour}"
