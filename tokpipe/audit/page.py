"""report.html: one file, with no script or style from anywhere else."""

import base64
import hashlib
import io
import math
import unicodedata
import warnings
from importlib import resources
from typing import Any

import jinja2

from tokpipe.audit.display import COLUMNS, MORE_COLUMNS, PARALLEL_COLUMNS, full_name, marks, measure_of, ranked, visible
from tokpipe.audit.findings import example
from tokpipe.audit.report import Audit

FIRST_ROWS = 25  # of a long chart or list; the rest unfold
MOST_EXAMPLES = 2000  # languages times tokenizers
CURVES = 7
_COLOURS = ("#b8495c", "#e08a2e", "#8162b5", "#3f9b6b", "#2f6fb2", "#8c6d31", "#1c2430")


def render_page(audit: Audit) -> str:
    report, measured, folder = audit.report, audit.measured, resources.files("tokpipe.audit") / "page_parts"
    template, style, script = (
        (folder / name).read_text(encoding="utf-8") for name in ("report.html.jinja", "report.css", "report.js")
    )
    tables = {total["tokenizer"]: ranked(report, total["tokenizer"]) for total in report["totals"]}
    languages, measure = next(iter(tables.values())), measure_of(report)
    tokenizers = [subject for subject in measured.subjects if subject.tokenizer]
    examples = {
        lang: [
            example(measured.excerpts[lang], measured.words[lang], k, subject.tokenizer) | {"tokenizer": subject.name}
            for k, subject in enumerate(tokenizers)
            if subject.tokenizer
        ]
        for lang in (row["lang"] for row in languages[: MOST_EXAMPLES // len(tokenizers)])
    }
    values = [row[measure.key] for row in report["rows"] if row[measure.key]] or [1]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"visible": visible, "full_name": full_name, "marks": marks, "direction": _direction}
    return environment.from_string(template).render(
        report=report,
        tables=tables,
        cells={(row["tokenizer"], row["lang"]): row for row in report["rows"]},
        languages=languages,
        measure=measure,
        heat=lambda value: _heat(value, min(values), max(values)),
        columns=[*COLUMNS, *(PARALLEL_COLUMNS if report["method"]["reference"] else ()), *MORE_COLUMNS],
        curves={name: _curve(report, name, rows) for name, rows in tables.items()},
        examples=examples,
        first_rows=FIRST_ROWS,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _direction(text: str) -> str:
    kinds = list(map(unicodedata.bidirectional, text))
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def _heat(value: float | None, least: float, most: float) -> str:
    """A cell's colours, from pale for the cheapest to dark for the costliest, on a log scale."""
    if not value:
        return ""
    share = math.log(value / least) / max(math.log(most / least), math.log(2))
    lightness = 96 - 68 * share
    return f"background:hsl({48 - 52 * share:.0f} 78% {lightness:.0f}%);color:{'#fff' if lightness < 49 else '#000'}"


def _curve(report: dict[str, Any], tokenizer: str, rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Tokens per word by vocabulary size: every language faintly, and a few across the ranking by name."""
    lines: dict[str, dict[int, float]] = {}
    for point in report["curve"]:
        if point["tokenizer"] == tokenizer and point["tokens_per_word"]:
            lines.setdefault(point["lang"], {})[point["vocab_size"]] = point["tokens_per_word"]
    rows = [row for row in rows if row["lang"] in lines]
    if not rows or len(sizes := list(lines[rows[0]["lang"]])) < 2:
        return None
    step = (len(rows) - 1) / max(1, min(CURVES, len(rows)) - 1)
    named = [rows[round(k * step)] for k in range(min(CURVES, len(rows)))]
    svg = _draw(lines, [row["lang"] for row in named], sizes)
    return {"svg": svg, "sizes": sizes, "lines": lines, "named": list(zip(named, _COLOURS, strict=False))}


def _draw(lines: dict[str, dict[int, float]], named: list[str], sizes: list[int]) -> str:
    """No label of the user's is drawn here: the table beside it is the legend."""
    import matplotlib
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullLocator

    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "tokpipe", "font.size": 11, "text.usetex": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        figure = Figure(figsize=(6, 3.8))
        axes = figure.add_axes((0.12, 0.15, 0.84, 0.82), xscale="log", yscale="log")
        axes.add_collection(LineCollection([list(line.items()) for line in lines.values()], colors="#d5dae1", lw=0.6))
        for lang, colour in zip(named, _COLOURS, strict=False):
            axes.plot(sizes, list(lines[lang].values()), "o-", color=colour, lw=1.8, ms=3)
        ticks = [size for size in sizes[:-1] if size & (size - 1) == 0 and 1.5 * size < sizes[-1]] + sizes[-1:]
        axes.set_xticks(ticks, [f"{size / 1000:.{size < 10_000:d}f}k" for size in ticks])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        axes.yaxis.set_major_formatter("{x:g}")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_locator(NullLocator())
        axes.set(xlabel="Vocabulary size", ylabel="Tokens per word")
        axes.spines[["right", "top"]].set_visible(False)
        figure.savefig(
            svg := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]
