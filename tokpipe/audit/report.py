"""Measuring a text, and putting the content of its report together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tokpipe.audit.measuring.combined_input import CombinedInput, combined_counts
from tokpipe.audit.measuring.documents import AuditInput
from tokpipe.audit.measuring.passages import word_budget
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts, count_tokens
from tokpipe.audit.measuring.words import measure_words
from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.figures import Figures, compute_figures
from tokpipe.audit.metrics.intervals import CONFIDENCE
from tokpipe.audit.metrics.parallel import Alignment, find_reference
from tokpipe.audit.rendering.findings import make_findings
from tokpipe.audit.rendering.notes import make_notes
from tokpipe.log import about
from tokpipe.settings.auditing import Auditing
from tokpipe.storage.owners import Owner
from tokpipe.text.words import segmenter_name
from tokpipe.version import __version__

FORMAT_VERSION = 1


class Audit(NamedTuple):
    """The content of report.json, and the figures that the report's other files need beside it."""

    report: Report
    figures: Figures


def audit(subjects: list[Subject], settings: Auditing, for_tokens: AuditInput, for_words: AuditInput) -> Audit:
    """Measure a text under each subject. The two inputs hold the same documents in the same blocks."""
    return _audit_counted(subjects, settings, count_tokens(for_tokens, subjects, settings.aligned_by), for_words)


def audit_by_dataset(subjects: list[Subject], settings: Auditing, inputs: Mapping[str, AuditInput]) -> Audit:
    """Measure several texts as one, and add the figures of each under its name."""
    counted = {}
    by_dataset = []
    for name, text in inputs.items():
        with about(name):
            counted[name] = count_tokens(text, subjects, aligned_by=None)
            words = measure_words(text, counted[name], subjects, settings)
        figures = compute_figures(subjects, settings, counted[name], words, alignment=None)
        by_dataset.append({"name": name, "totals": figures.totals, "rows": figures.rows})
    # Each has its own rate of sampling, so the words of all are sampled anew.
    of_all = combined_counts(subjects, list(counted.values()))
    made = _audit_counted(subjects, settings, of_all, CombinedInput(list(inputs.values())))
    made.report["datasets"] = by_dataset
    return made


def _audit_counted(subjects: list[Subject], settings: Auditing, tokens: TokenCounts, for_words: AuditInput) -> Audit:
    alignment = _align(tokens, settings)  # before the second pass, as it may refuse the text
    words = measure_words(for_words, tokens, subjects, settings)
    figures = compute_figures(subjects, settings, tokens, words, alignment)
    report: Report = {
        "format": Owner.REPORT.format_name,
        "format_version": FORMAT_VERSION,
        "tokpipe": __version__,
        "method": _describe_method(settings, len(figures.languages), alignment),
        "tokenizers": [
            {"name": measured.subject.name, **measured.vocabulary.describe(measured.id_counts)}
            for measured in figures.tokenizers
        ],
        # These three are filled in from the rest, but come before it in the file.
        "breaches": [],
        "findings": [],
        "notes": [],
        "totals": figures.totals,
        "rows": figures.rows,
        "curve": figures.curve,
    }
    report["findings"] = [make_findings(report, measured, figures.languages) for measured in figures.tokenizers]
    report["notes"] = make_notes(report)
    return Audit(report, figures)


def _align(tokens: TokenCounts, settings: Auditing) -> Alignment | None:
    if not settings.reference or not settings.aligned_by:
        return None
    reference = find_reference(settings.reference, tokens.totals)
    return Alignment(tokens.aligned, reference, settings.aligned_by)


def _describe_method(settings: Auditing, languages: int, alignment: Alignment | None) -> dict[str, Any]:
    budget = word_budget(settings, languages)
    return {
        "words": settings.words,
        "segmenter": segmenter_name(settings.words),
        "word_sample": budget.word_sample,
        "whole_up_to": budget.whole_up_to,
        "seed": settings.seed,
        "confidence": CONFIDENCE,
        "align": settings.aligned_by,
        "reference": alignment.reference if alignment else None,
        "context_window": settings.context_window,
        "model_width": settings.model_width,
    }
