"""The report verb, and the report that encode writes beside a dataset."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from tokpipe.audit.measuring.corpus_input import BLOCK_SIZE, CorpusInput
from tokpipe.audit.measuring.dataset_input import DatasetInput, block_of
from tokpipe.audit.measuring.subjects import make_subjects
from tokpipe.audit.measuring.words import load_word_pass
from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.thresholds import ThresholdCheck
from tokpipe.audit.rendering.files import report_files
from tokpipe.audit.rendering.page import page_template
from tokpipe.audit.rendering.verdict import withhold_on_decoded_text
from tokpipe.audit.report import Audit, audit, audit_by_dataset
from tokpipe.audit.stamp import stamped
from tokpipe.audit.writing import write_if_changed
from tokpipe.corpus.alignment import labelled_by_file
from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Listing
from tokpipe.corpus.listing_log import list_each
from tokpipe.corpus.plan import Span, Unit, pack_units, plan_units
from tokpipe.corpus.rejected import rejected_file
from tokpipe.dataset.folder import REPORT, REPORT_FILES, REPORT_JSON, REPORT_PAGE
from tokpipe.dataset.manifest import Manifest
from tokpipe.dataset.named import NamedDataset, joint_digest, open_datasets
from tokpipe.dataset.stored_tokenizer import dataset_tokenizer
from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Resources, WordCounting
from tokpipe.settings.access import plain_text
from tokpipe.settings.auditing import BY_LINE, Auditing, Thresholds
from tokpipe.settings.corpus import UNNAMED, Corpora, input_rules_of, keeping
from tokpipe.storage.locations import Location, real_place
from tokpipe.storage.output import Output
from tokpipe.storage.owners import REJECTED, Owner
from tokpipe.storage.stores import NO_VERSION
from tokpipe.text.languages import load_language_tables
from tokpipe.tokenizer import Tokenizer, engine_of, log_tokenizer
from tokpipe.tokenizer.document_marks import special_tokens_of
from tokpipe.tokenizer.training_record import TrainingRecord
from tokpipe.version import __version__

_CHECKS = "checks"  # a key in the `made_from` of a report on one dataset


@dataclass(frozen=True)
class ReportRun:
    """One run of report. Without a folder, nothing is written."""

    tokenizers: Sequence[Tokenizer]
    folder: Location | None
    settings: Auditing
    thresholds: Thresholds
    resources: Resources

    def on_corpora(self, given: Corpora) -> Report:
        """Return the report on one corpus, or on some by name. One in the folder is kept if it is current."""
        check = self._threshold_check(self.tokenizers)
        corpora = {name: _read_for_alignment(corpus, self.settings.aligned_by) for name, corpus in given.items()}
        for tokenizer in self.tokenizers:
            log_tokenizer(tokenizer)
        listings = list_each(corpora)
        if self.folder is None:
            return self._audit_corpora(self._inputs(corpora, listings, scratch=None), check).report
        output = Output(self.folder, Owner.REPORT)
        with _locked_for_report(output):
            return self._keep_or_write(corpora, listings, check, output)

    def on_datasets(self, folders: Sequence[Location]) -> Report:
        """Return the report on some datasets, under their own tokenizers and then any others."""
        datasets = open_datasets(folders)
        self._check_alignment(datasets)
        if self.folder is None:
            return self._audit_stored(datasets).report
        owner = next((folder for folder in folders if real_place(self.folder) == real_place(folder / REPORT)), None)
        if owner is None:
            output = Output(self.folder, Owner.REPORT)
            prefix = ""
        elif self.settings.only_lang:
            raise UsageError(f"{self.folder} is for the report on all languages. Choose another output folder.")
        elif len(folders) == 1:
            # The dataset's own report is among the dataset's files, and under its lock.
            output = Output(owner, Owner.DATASET)
            prefix = f"{REPORT}/"
        else:
            raise UsageError(f"{self.folder} is for the report on {owner} alone. Choose another output folder.")
        with _locked_for_report(output, prefix):
            made = self._audit_stored(datasets)
            files = {prefix + name: content for name, content in report_files(made.report, made.figures).items()}
            write_if_changed(output, files)
            if owner and not output.stamp_matches(None):  # by which encode tells that they are whole
                output.write_stamp(None, files)
        log.info("Report: %s", self.folder / REPORT_PAGE)
        return made.report

    def _check_alignment(self, datasets: list[NamedDataset]) -> None:
        if self.settings.reference and len(datasets) > 1:
            raise UsageError("--reference needs the parallel text in one dataset. Encode it as one, or use the corpus.")
        if self.settings.aligned_by not in (None, BY_LINE, "id", datasets[0].manifest.recipe["id_field"]):
            raise UsageError(
                f"A dataset is not aligned by {self.settings.align!r}. Give --align id, or use the corpus."
            )

    def _keep_or_write(
        self, corpora: Corpora, listings: Mapping[str, Listing], check: ThresholdCheck, output: Output
    ) -> Report:
        of_each = {name: self._made_from(corpus, listings[name], check) for name, corpus in corpora.items()}
        made_from = of_each.get(UNNAMED) or list(of_each.items())
        made_from.append(input_rules_of(corpora))
        changes_would_show = all(source.mtime != NO_VERSION for one in listings.values() for source in one.sources)
        if changes_would_show and output.stamp_matches(made_from) and (kept := _stored_report(output.root)):
            log.info("Report: %s (up to date)", output.root / REPORT_PAGE)
            return kept
        inputs = self._inputs(corpora, listings, output.scratch)
        scan_logs = {name: one.scan_log for name, one in inputs.items()}
        # If rejected.jsonl is needed and belongs to another result, say so before the rest of the work.
        list(inputs.values())[-1].after_first_pass = lambda: output.refuse_to_change(rejected_file(scan_logs))
        made = self._audit_corpora(inputs, check)
        rejected = rejected_file(scan_logs)
        output.write({**rejected, **report_files(made.report, made.figures)}, stale=[REJECTED])
        log.info("Report: %s", output.root / REPORT_PAGE)
        output.write_stamp(made_from, [*REPORT_FILES, *rejected])
        return made.report

    def _made_from(self, corpus: Corpus, listing: Listing, check: ThresholdCheck) -> list[Any]:
        """Return all that a report on a corpus depends on. A stamp holds its hash."""
        sources = [(source.name, source.size, source.mtime, source.lang) for source in listing.sources]
        settings = [listing.root, __version__, stamped(corpus) | {"paths": None}, stamped(self.settings)]
        tokenizers = [(tokenizer.name, tokenizer.fingerprint) for tokenizer in self.tokenizers]
        limits = [stamped(self.thresholds), check.earlier]
        return [sources, settings, tokenizers, limits, self._records]

    @functools.cached_property
    def _records(self) -> list[TrainingRecord | None]:
        """The training record of each tokenizer."""
        return [engine_of(tokenizer).training_record() for tokenizer in self.tokenizers]

    def _inputs(
        self, corpora: Corpora, listings: Mapping[str, Listing], scratch: Location | None
    ) -> dict[str, CorpusInput]:
        spelled = special_tokens_of(*self.tokenizers)
        inputs = {}
        for name, corpus in corpora.items():
            units = self._plan(corpus, listings[name])
            inputs[name] = CorpusInput(corpus, units, BLOCK_SIZE, scratch, self.resources, special_tokens=spelled)
        return inputs

    def _plan(self, corpus: Corpus, listing: Listing) -> list[Unit]:
        if self.settings.reference:  # a later span of a source would not know its line numbers
            return pack_units(map(Span.whole, listing.sources), BLOCK_SIZE)
        return plan_units(listing.sources, corpus, BLOCK_SIZE)

    def _audit_corpora(self, inputs: Mapping[str, CorpusInput], check: ThresholdCheck) -> Audit:
        subjects = make_subjects(self.tokenizers, self.settings.baselines)
        if only := inputs.get(UNNAMED):
            made = audit(subjects, self._records, self.settings, for_tokens=only, for_words=only)
        else:
            made = audit_by_dataset(subjects, self._records, self.settings, inputs)
        made.report["records"] = Books.sum_of(one.books for one in inputs.values()).summary()
        made.report["breaches"] = check.breaches(made.report)
        return made

    def _audit_stored(self, datasets: list[NamedDataset]) -> Audit:
        by_fingerprint: dict[str, Tokenizer] = {}
        inputs = {}
        for name, folder, manifest in datasets:
            fingerprint = manifest.tokenizer["fingerprint"]
            if fingerprint not in by_fingerprint:
                by_fingerprint[fingerprint] = dataset_tokenizer(folder, manifest)
            earlier_checks = _earlier_checks(folder, manifest)
            inputs[name] = DatasetInput(folder, manifest, by_fingerprint[fingerprint], self.resources, earlier_checks)
        given = list(zip(self.tokenizers, self._records, strict=True))
        # An earlier release kept no record with a dataset, so that of the same tokenizer elsewhere comes first.
        given_records = {tokenizer.fingerprint: record for tokenizer, record in given if record}
        tokenizers = list(by_fingerprint.values())
        records = [given_records.get(own.fingerprint) or engine_of(own).training_record() for own in tokenizers]
        for tokenizer, record in given:
            if tokenizer.fingerprint not in by_fingerprint:
                tokenizers.append(tokenizer)
                records.append(record)
        for tokenizer in tokenizers:
            log_tokenizer(tokenizer)
        check = self._threshold_check(tokenizers)
        made = _audit_datasets(inputs, tokenizers, records, self.settings)
        made.report["breaches"] = check.breaches(made.report)
        return made

    def _threshold_check(self, tokenizers: Sequence[Tokenizer]) -> ThresholdCheck:
        subjects = make_subjects(tokenizers, self.settings.baselines)
        names = [subject.name for subject in subjects if subject.tokenizer]
        return ThresholdCheck(self.thresholds, self.settings, self.folder, names)


def prepare_report() -> None:
    """Load what any report needs, whatever its text."""
    page_template()
    load_language_tables()
    load_word_pass()


def make_dataset_report(
    folder: Location,
    manifest: Manifest,
    tokenizer: Tokenizer,
    corpus: Corpus,
    counting: WordCounting,
    resources: Resources,
) -> tuple[Report, dict[str, bytes]]:
    """Return the report on a dataset that was just encoded from `corpus`, and its files by name. Write nothing."""
    shards = DatasetInput(folder, manifest, tokenizer, resources)
    original = None if manifest.has_mask else _corpus_behind(shards, corpus)
    record = engine_of(tokenizer).training_record()
    made = _audit_datasets({UNNAMED: shards}, [tokenizer], [record], Auditing(**asdict(counting)), original)
    return made.report, report_files(made.report, made.figures)


def summarize(report: Report, folder: object) -> dict[str, Any]:
    """Return what --json prints of a report, which was written to `folder` unless that is None."""
    summary = {
        "output": None if folder is None else plain_text(folder),
        "languages": len({row["lang"] for row in report["rows"]}),
        "totals": report["totals"],
        "records": report["records"],
        "breaches": report["breaches"],
        "scoreboard": report["scoreboard"],
        "verdict": report["verdict"],
    }
    if "datasets" in report:
        summary["datasets"] = {name: {"totals": dataset["totals"]} for name, dataset in report["datasets"].items()}
    return summary


def _read_for_alignment(corpus: Corpus, aligned_by: str | None) -> Corpus:
    """Return the corpus as it must be read for its translations to find each other."""
    if aligned_by is None:
        return corpus
    if aligned_by != BY_LINE:
        return replace(corpus, id_field=aligned_by)
    has_labels = corpus.lang or corpus.lang_field or corpus.lang_from_path
    reads_whole_files = corpus.text_unit == "file" and not corpus.separator
    if reads_whole_files:
        corpus = replace(corpus, text_unit="line")
    return corpus if has_labels else labelled_by_file(corpus)


def _corpus_behind(shards: DatasetInput, corpus: Corpus) -> CorpusInput:
    """Return the corpus that a dataset was encoded from, cut into the same blocks."""
    manifest = shards.manifest
    return CorpusInput(
        keeping(corpus, manifest.kept_fields),
        units=[planned.unit for planned in manifest.units],
        block_size=manifest.recipe["shard_size"],
        scratch=Output(shards.folder, Owner.DATASET).scratch,
        resources=shards.resources,
        blocks=[block_of(result) for result in manifest.block_results()],
        for_dataset=True,
    )


def _audit_datasets(
    inputs: Mapping[str, DatasetInput],
    tokenizers: list[Tokenizer],
    records: list[TrainingRecord | None],
    settings: Auditing,
    original: CorpusInput | None = None,
) -> Audit:
    """Measure datasets under their own tokenizers and then others. `original` is the corpus behind the only one."""
    subjects = make_subjects(tokenizers, settings.baselines)
    first, *more = inputs.values()
    # Ids that give back all or nearly all of their text do so from far less reading than the corpus takes.
    for_words = first if original is None or engine_of(first.tokenizer).keeps_most_text else original
    if more:
        made = audit_by_dataset(subjects, records, settings, inputs)
    else:
        made = audit(subjects, records, settings, for_tokens=first, for_words=for_words, source=original)
    own_fingerprints = {one.tokenizer.fingerprint for one in inputs.values()}
    for subject, tokenizer in zip(subjects[: len(own_fingerprints)], tokenizers, strict=False):
        own_rows = [row for row in made.report["rows"] if row["tokenizer"] == subject.name]
        if for_words is first and any(row["round_trip"] != 1 for row in own_rows):
            made.report["notes"].append(
                f"The text was decoded from the ids, and {tokenizer.name} has changed some of it. "
                "A report on the corpus itself measures the source."
            )
    has_template = any(one.manifest.chat for one in inputs.values())
    own_names = [subject.name for subject in subjects[: len(own_fingerprints)]]
    withhold_on_decoded_text(made.report, own_names, has_template)
    if has_template:
        made.report["notes"].append("The figures include what the chat template writes around the messages.")
    stored_settings = json.loads(json.dumps(asdict(settings)))  # with lists for tuples, as it will be read back
    digest = joint_digest({name: one.manifest for name, one in inputs.items()})
    made.report["records"] = Books.sum_of(one.manifest.books() for one in inputs.values()).summary()
    made.report["made_from"] = {"dataset": digest, "settings": stored_settings}
    if not more:
        made.report["made_from"][_CHECKS] = made.checks[0]._asdict()
    return made


def _earlier_checks(folder: Location, manifest: Manifest) -> dict[str, Any]:
    """Return the checks in a dataset's own report, which had the source and the training record to look at."""
    if Output(folder, Owner.DATASET).stamp_differs(None):  # the report is damaged
        return {}
    try:
        made_from = _stored_report(folder / REPORT)["made_from"]
        return dict(made_from[_CHECKS]) if made_from["dataset"] == manifest.content_digest() else {}
    except (ValueError, LookupError, TypeError):
        return {}


def _stored_report(folder: Location) -> Report:
    """Return the content of a folder's report.json, or nothing if that is missing or is no JSON object."""
    try:
        return dict(json.loads((folder / REPORT_JSON).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return {}


@contextlib.contextmanager
def _locked_for_report(output: Output, prefix: str = "") -> Iterator[None]:
    """Hold a folder's lock, having made sure that the report's names, after a prefix, are not the user's."""
    names = [prefix + name for name in REPORT_FILES]
    output.adopt(prefix + REPORT_JSON, Owner.REPORT.format_name, names)
    output.refuse_foreign(names)
    with output.working():
        yield
