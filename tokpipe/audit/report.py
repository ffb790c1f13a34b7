"""Measuring a text, and putting the content of its report together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tokpipe.audit.measuring.checks import Checks, check_text, combined_checks
from tokpipe.audit.measuring.chosen_languages import ChosenLanguages
from tokpipe.audit.measuring.combined_input import CombinedInput, combined_counts
from tokpipe.audit.measuring.documents import AuditInput
from tokpipe.audit.measuring.passages import word_budget
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts, count_tokens
from tokpipe.audit.measuring.words import measure_words
from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.figures import Figures, compute_figures
from tokpipe.audit.metrics.intervals import CONFIDENCE
from tokpipe.audit.metrics.parallel import MOST_LABELS_NAMED, Alignment, find_reference
from tokpipe.audit.metrics.scoreboard import make_scoreboard
from tokpipe.audit.rendering.display import cost_column
from tokpipe.audit.rendering.findings import make_findings
from tokpipe.audit.rendering.notes import make_notes
from tokpipe.audit.rendering.verdict import make_verdict
from tokpipe.corpus.twin_labels import warn_of_twin_labels
from tokpipe.errors import UsageError
from tokpipe.log import about, some
from tokpipe.settings.auditing import Auditing
from tokpipe.storage.owners import Owner
from tokpipe.text.words import segmenter_name
from tokpipe.tokenizer.training_record import TrainingRecord
from tokpipe.version import __version__

FORMAT_VERSION = 1


class Audit(NamedTuple):
    """The content of report.json, and what the report's other files and later reports need beside it."""

    report: Report
    figures: Figures
    checks: list[Checks]


def audit(
    subjects: list[Subject],
    records: list[TrainingRecord | None],
    settings: Auditing,
    for_tokens: AuditInput,
    for_words: AuditInput,
    source: AuditInput | None = None,
) -> Audit:
    """Measure a text under each subject. The inputs hold the same documents in the same blocks; see `check_text`."""
    tokens = count_tokens(for_tokens, subjects, settings.aligned_by, ChosenLanguages(settings.chosen_languages))
    _check_labels(tokens, settings)
    alignment = _align(tokens, settings)  # before the other passes, as it may refuse the text
    checks = check_text(for_tokens, tokens, subjects, records, source)
    return _audit_counted(subjects, settings, tokens, checks, alignment, for_words)


def audit_by_dataset(
    subjects: list[Subject], records: list[TrainingRecord | None], settings: Auditing, inputs: Mapping[str, AuditInput]
) -> Audit:
    """Measure several texts as one, and add the figures of each under its name."""
    counted = []
    checked = []
    by_dataset = {}
    for name, text in inputs.items():
        with about(name):
            tokens = count_tokens(text, subjects, aligned_by=None, chosen=ChosenLanguages(settings.chosen_languages))
            counted.append(tokens)
            if not tokens.totals:  # it has none of the chosen languages
                continue
            checked.append(check_text(text, tokens, subjects, records))
            words = measure_words(text, tokens, subjects, settings)
        figures = compute_figures(subjects, settings, tokens, words, checked[-1], alignment=None)
        by_dataset[name] = {"totals": figures.totals, "rows": figures.rows}
    of_all = combined_counts(subjects, counted)
    _check_labels(of_all, settings)
    # Each has its own rate of sampling, so the words of all are sampled anew.
    for_words = CombinedInput(list(inputs.values()))
    made = _audit_counted(subjects, settings, of_all, combined_checks(checked), alignment=None, for_words=for_words)
    made.report["datasets"] = by_dataset
    return made


def _audit_counted(
    subjects: list[Subject],
    settings: Auditing,
    tokens: TokenCounts,
    checks: list[Checks],
    alignment: Alignment | None,
    for_words: AuditInput,
) -> Audit:
    words = measure_words(for_words, tokens, subjects, settings)
    figures = compute_figures(subjects, settings, tokens, words, checks, alignment)
    report: Report = {
        "format": Owner.REPORT.format_name,
        "format_version": FORMAT_VERSION,
        "tokpipe": __version__,
        # What is empty here is filled in from the rest, but comes before it in the file.
        "scoreboard": [],
        "verdict": "",
        "method": _describe_method(settings, len(figures.languages), alignment),
        "tokenizers": [
            {"name": measured.subject.name, **measured.vocabulary.describe(measured.id_counts)}
            for measured in figures.tokenizers
        ],
        "breaches": [],
        "findings": [],
        "notes": [],
        "totals": figures.totals,
        "rows": figures.rows,
        "curve": figures.curve,
    }
    if settings.only_lang:
        report["method"]["only_lang"] = list(settings.only_lang)
        report["method"]["documents_left_out"] = sum(total.documents for total in tokens.left_out.values())
    moments = alignment.token_moments(subjects) if alignment else tokens.moments
    report["scoreboard"] = make_scoreboard(figures, cost_column(report).key, moments)
    report["verdict"] = make_verdict(report)
    report["findings"] = [make_findings(report, measured, figures.languages) for measured in figures.tokenizers]
    report["notes"] = make_notes(report)
    return Audit(report, figures, checks)


def _check_labels(tokens: TokenCounts, settings: Auditing) -> None:
    for name in settings.only_lang:
        if not any(map(ChosenLanguages((name,)).has, tokens.totals)):
            found = some(sorted([*tokens.totals, *tokens.left_out]), MOST_LABELS_NAMED)
            raise UsageError(
                f"--only-lang {name} is none of the languages found: {found}. "
                "Name one in each --only-lang, or see --lang-field and --lang-from-path."
            )
    if settings.reference and tokens.left_out and len(tokens.totals) == 1:
        raise UsageError("--reference needs another language to compare with. Name one in --only-lang.")
    warn_of_twin_labels(tokens.totals)


def _align(tokens: TokenCounts, settings: Auditing) -> Alignment | None:
    if not settings.reference or not settings.aligned_by:
        return None
    reference = find_reference(settings.reference, [*tokens.totals, *tokens.left_out])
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
