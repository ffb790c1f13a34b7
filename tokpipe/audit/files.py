"""A report as CSV, JSON and a page."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from tokpipe.audit.display import COLUMNS, FILES, ranked, visible
from tokpipe.audit.table import as_frame

MOST_BARS = 60
_COLOURS = ("#2f6fb2", "#e08a2e", "#3f9b6b", "#b8495c", "#8162b5", "#7a7a7a")


def report_files(report: dict[str, Any]) -> dict[str, bytes]:
    """report.json comes last, as it is what says that the report is current."""
    contents = (_csv(report), _page(report), json.dumps(report, indent=1, ensure_ascii=False) + "\n")
    return {name: content.encode() for name, content in zip(FILES, contents, strict=True)}


def _csv(report: dict[str, Any]) -> str:
    # An apostrophe keeps a spreadsheet from running a label as a formula.
    return as_frame(report).with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")).write_csv()


def _page(report: dict[str, Any]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["visible"] = visible
    template = environment.from_string(Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8"))
    tables = {total["tokenizer"]: ranked(report, total["tokenizer"]) for total in report["totals"]}
    return template.render(report=report, tables=tables, columns=COLUMNS, chart=_chart(tables), most_bars=MOST_BARS)


def _chart(tables: dict[str, list[dict[str, Any]]]) -> str:
    """Bars of tokens per word, as SVG."""
    import matplotlib
    from matplotlib.figure import Figure

    langs = [row["lang"] for row in next(iter(tables.values()))][:MOST_BARS]
    # Labels stay text, drawn with the browser's fonts, and a dollar sign in one starts no formula.
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "tokpipe", "text.parse_math": False, "text.usetex": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about glyphs that matplotlib's own font lacks
        height = 0.6 + len(langs) * (0.08 + 0.15 * len(tables))
        figure = Figure(figsize=(8, height))
        axes = figure.add_axes((0.16, 0.1 / height, 0.8, 1 - 0.45 / height))
        thickness, groups = 0.8 / len(tables), []
        for k, rows in enumerate(tables.values()):
            values = {row["lang"]: row["tokens_per_word"] or 0 for row in rows}
            places = [place - 0.4 + (k + 0.5) * thickness for place in range(len(langs))]
            bars = axes.barh(places, [values[lang] for lang in langs], thickness, color=_COLOURS[k % len(_COLOURS)])
            axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
            groups.append(bars)
        if len(tables) > 1:
            axes.legend(groups, [_label(name, 30) for name in tables], loc="lower right", frameon=False)
        axes.set_yticks(range(len(langs)), [_label(lang, 12) for lang in langs])
        axes.set_ylim(len(langs) - 0.4, -0.6)
        axes.margins(x=0.08)
        axes.xaxis.tick_top()
        axes.tick_params(axis="y", length=0)
        axes.spines[["right", "bottom"]].set_visible(False)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]


def _label(text: str, most: int) -> str:
    text = visible(text)
    return text if len(text) <= most else text[: most - 1] + "…"
