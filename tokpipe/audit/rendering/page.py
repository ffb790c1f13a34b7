"""report.html: one file, with no script or style from anywhere else."""

import base64
import hashlib
import math
import unicodedata
from importlib import resources

import jinja2

from tokpipe.audit.rendering.curve import make_curve
from tokpipe.audit.rendering.display import (
    COLUMNS,
    MORE_COLUMNS,
    PARALLEL_COLUMNS,
    full_name,
    marks,
    measure_of,
    ranked,
)
from tokpipe.audit.rendering.findings import example
from tokpipe.audit.report import Audit
from tokpipe.text.showing import visible

FIRST_ROWS = 25  # of a long chart or list; the rest unfold
MOST_EXAMPLES = 2000  # languages times tokenizers


def render_page(audit: Audit) -> str:
    report, measured, folder = audit.report, audit.measured, resources.files("tokpipe.audit.rendering") / "page_parts"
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
        curves={name: make_curve(report, name, rows) for name, rows in tables.items()},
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
