"""Putting a report together."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tokpipe.audit import sampling
from tokpipe.audit.measure import Measured
from tokpipe.audit.rendering import findings
from tokpipe.audit.rendering.display import FORMAT
from tokpipe.audit.sources import Source
from tokpipe.audit.subjects import Subject
from tokpipe.audit.table import COLUMNS, PARALLEL_COLUMNS, Table, align
from tokpipe.settings.auditing import Auditing
from tokpipe.text.words import segmenter_name
from tokpipe.version import __version__

VERSION = 1


@dataclass(frozen=True)
class Audit:
    report: dict[str, Any]  # the content of report.json
    measured: Measured
    table: Table


def audit(subjects: list[Subject], settings: Auditing, for_tokens: Source, for_words: Source) -> Audit:
    measured = Measured(subjects, settings)
    measured.count_tokens(for_tokens)
    reference, alignment = align(measured)
    measured.count_words(for_words)
    table = Table(measured, reference, alignment)
    names = [subject.name for subject in subjects]
    report: dict[str, Any] = {
        "format": FORMAT,
        "format_version": VERSION,
        "tokpipe": __version__,
        "method": {
            "words": settings.words,
            "segmenter": segmenter_name(settings.words),
            **sampling.budget(settings, len(measured.totals))._asdict(),
            "seed": settings.seed,
            "confidence": 0.95,
            "align": settings.aligned_by,
            "reference": reference,
            "context_window": settings.context_window,
            "model_width": settings.model_width,
        },
        "tokenizers": [
            {"name": name, **vocabulary.about(counts)}
            for name, vocabulary, counts in zip(names, table.vocabularies, table.id_counts, strict=False)
        ],
        "breaches": [],
        "findings": [],
        "notes": [],
        "totals": table.totals,
        "rows": table.rows,
        "curve": table.curve,
    }
    for total, vocabulary in zip(table.totals, table.vocabularies, strict=False):
        report["findings"].append(findings.findings(report, total, measured.words, vocabulary))
    report["notes"] = findings.notes(report)
    return Audit(report, measured, table)


def as_frame(report: dict[str, Any]) -> pl.DataFrame:
    columns: dict[str, Any] = COLUMNS | PARALLEL_COLUMNS if report["method"]["reference"] else COLUMNS
    return pl.DataFrame(report["rows"], columns)
