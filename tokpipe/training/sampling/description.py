"""Saying what a sample was drawn from and what it holds, in training.json and in the log."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tokpipe.corpus.books import Books
from tokpipe.log import counted, log, some
from tokpipe.settings import Training
from tokpipe.settings.sizes import format_size
from tokpipe.training import defaults
from tokpipe.training.sampling.reads import CorpusReads
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.sampling.strata import Mix, stratum_of
from tokpipe.training.sampling.survey import Survey

Figures = dict[str, dict[str, Any]]  # by label


class Coverage(NamedTuple):
    """How much of the corpus the sampler read. Sizes are of the files as they are stored."""

    bytes_read: int
    corpus_bytes: int
    read_from_start: list[str]  # the sources that could not be entered at their slots

    @property
    def share(self) -> float:
        return self.bytes_read / self.corpus_bytes

    @property
    def is_partial(self) -> bool:
        return self.bytes_read < self.corpus_bytes


def measure_coverage(reads: Sequence[CorpusReads]) -> Coverage:
    """Sum up the spans that the first pass read."""
    bytes_read = 0
    read_from_start = []
    for span, facts in itertools.chain.from_iterable(one.scan_log.spans for one in reads):
        if span.slots:
            bytes_read += min(facts.stored, span.source.size)
        else:
            bytes_read += span.size
        if facts.from_start:
            read_from_start.append(span.source.name)
    return Coverage(bytes_read, sum(one.listing.size for one in reads), sorted(read_from_start))


def describe_sample(
    survey: Survey, sample: Sample, coverage: Coverage, books: Books, weights: Mapping[str, float], mix: Mix
) -> dict[str, Any]:
    """Return what training.json says of the sample."""
    by_label = _describe_labels(survey, sample, weights)
    languages = _joined(by_label, lambda label: stratum_of(label, mix).lang) if mix else by_label
    described: dict[str, Any] = {
        "documents": sum(language["documents"] for language in languages.values()),
        "bytes": sum(language["bytes"] for language in languages.values()),
        "seen_bytes": sum(language["seen_bytes"] for language in languages.values()),
        "repeated_bytes": survey.repeated_bytes,
        "junk_bytes": survey.junk_bytes,
        "stored_bytes_read": coverage.bytes_read,
        "share_of_corpus_read": coverage.share,
        "shares_are_estimates": coverage.is_partial,
        "files_seen_from_their_start": len(coverage.read_from_start),
        "records": books.summary(),
        "languages": languages,
    }
    if mix:
        corpora = _joined(by_label, lambda label: stratum_of(label, mix).corpus)
        for figures in corpora.values():
            figures["share"] = figures["weight"] * figures["bytes"] / described["bytes"]  # of the weighted counts
        described["corpora"] = corpora
    return described


def _joined(by_label: Figures, name_of: Callable[[str], str]) -> Figures:
    """Sum the figures of the strata that share a language or a corpus. The weight is the mean over their bytes."""
    joined = {}
    for name, labels in itertools.groupby(sorted(by_label, key=name_of), name_of):
        strata = [by_label[label] for label in labels]
        sums = {key: sum(figures[key] for figures in strata) for key in strata[0]}
        weighted_bytes = sum(figures["weight"] * figures["bytes"] for figures in strata)
        joined[name] = sums | {"weight": weighted_bytes / sums["bytes"] if sums["bytes"] else 1.0}
    return joined


def _describe_labels(survey: Survey, sample: Sample, weights: Mapping[str, float]) -> Figures:
    seen_by_language = survey.seen.by_language()
    seen_bytes = sum(seen.bytes for seen in seen_by_language.values())
    languages = {}
    for lang, seen in seen_by_language.items():
        taken = sample.taken[lang]
        languages[lang] = {
            "documents": taken.documents,
            "bytes": taken.bytes,
            "weight": weights.get(lang, 1.0),
            "seen_bytes": seen.bytes,
            "seen_guessed_documents": seen.guessed,
            "corpus_share": seen.bytes / seen_bytes,
        }
    return languages


def log_sample(described: Mapping[str, Any], coverage: Coverage, settings: Training) -> None:
    """Log the size of a sample that `describe_sample` described, and warn of what may have skewed it."""
    seen = format_size(described["seen_bytes"])
    if coverage.is_partial:
        log.warning(
            "Past the read budget of %s: saw %s of text, in %.3g%% of the %s corpus. Language shares are estimates.",
            format_size(defaults.read_budget(settings)),
            seen,
            100 * coverage.share,
            format_size(coverage.corpus_bytes),
            extra={"notice": True},
        )
    if coverage.read_from_start:
        log.warning(
            "These cannot be entered midway, so only their start was seen: %s. If they are sorted inside, shuffle "
            "them or raise --read-budget.",
            some(coverage.read_from_start, 3),
        )
    if described["bytes"] > settings.sample:
        log.warning("The sample is larger than --sample, which is less than one passage.")
    documents = counted(described["documents"], "document")
    log.info("Sample: %s, %s of the %s seen", documents, format_size(described["bytes"]), seen)
    for name, figures in described.get("corpora", {}).items():
        log.info("  %s: %s, which counts for %.1f%%", name, format_size(figures["bytes"]), 100 * figures["share"])
    if described["repeated_bytes"] or described["junk_bytes"]:
        log.info(
            "Left out: %s of repeats and %s of junk. --no-filter keeps them.",
            format_size(described["repeated_bytes"]),
            format_size(described["junk_bytes"]),
        )
