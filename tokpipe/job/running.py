"""Running a job's steps in turn: train, prune, count, encode, report, vocab, and each export."""

import contextlib
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tokpipe import verbs
from tokpipe.errors import UsageError, machine_errors
from tokpipe.job.safeguards import refuse_dataset_as_parent, refuse_lacking_eos_or_bos
from tokpipe.job.sections import Job, Section
from tokpipe.job.tokenizers import JobTokenizers
from tokpipe.log import about, log, some
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.settings.access import plain_text
from tokpipe.settings.corpus import UNNAMED, Corpora
from tokpipe.settings.fields import values_for
from tokpipe.settings.running import JobOverrides

if TYPE_CHECKING:
    from tokpipe.tokenizer import Tokenizer
    from tokpipe.training.verb import TrainRun


@dataclass
class Outcome:
    """What a job has done."""

    summary: dict[str, Any] = field(default_factory=dict)  # each step's, by its section
    counts: dict[str, verbs.Summary] = field(default_factory=dict)  # what [count] found, by corpus
    report: dict[str, Any] | None = None  # the content of report.json, from the last step that has one
    first_examples: list[dict[str, Any]] = field(default_factory=list)  # of each dataset with a loss mask
    breaches: list[str] = field(default_factory=list)  # a message for each limit of [report] that is exceeded


def run_job(job: Job, values: verbs.Values) -> Outcome:
    """Run a job. `values` has the overrides and the resources that this run was given."""
    overrides = JobOverrides.pick(values)
    resources = _resources(job, values)
    if overrides.part and (not job.encode or overrides.retrain):
        raise UsageError("--part only encodes. Give it to a job with an [encode] section, and without --retrain.")
    return _JobRun(job, overrides, resources).run()


def _resources(job: Job, values: verbs.Values) -> Resources:
    given = values_for(Resources, values)
    if given.get("executor") == "local":  # the file's cluster goes with the file's executor
        given.setdefault("ray_address", None)
    return dataclasses.replace(job.resources, **given)


class _JobRun:
    """One run of a job, which hands each step what the steps before it made."""

    def __init__(self, job: Job, overrides: JobOverrides, resources: Resources) -> None:
        self._job = job
        self._overrides = overrides
        self._resources = dataclasses.asdict(resources)
        self._part = overrides.part
        if job.encode and not self._part and not overrides.train_only:  # which is the step before a file's part
            self._part = job.encode["part"]
        self._outcome = Outcome()
        self._tokenizers = JobTokenizers(job)

    def run(self) -> Outcome:
        if self._job.corpora:
            values = self._resources | {"part": self._part}
            with machine_errors(), contextlib.ExitStack() as copies:
                corpora = {
                    name: copies.enter_context(verbs.in_files(Corpus.pick(section), values))
                    for name, section in self._job.corpora.items()
                }
                self._run_on_corpora(corpora)
        elif self._job.vocab and not self._overrides.train_only:
            self._vocab({}, self._job.vocab)
        if not (self._outcome.breaches or self._overrides.train_only or self._part):
            for section in self._job.exports:
                self._export(section)
        return self._outcome

    def _run_on_corpora(self, corpora: Corpora) -> None:
        job = self._job
        if job.encode and UNNAMED not in corpora:
            refuse_dataset_as_parent(job.encode["output"])
        if job.encode and self._overrides.retrain:
            self._refuse_removals(corpora, job.encode, verbs.tokenizer_in)
        if job.train and not self._train(corpora, job.train):
            return
        if job.prune and not self._prune(corpora, job.prune):
            return
        if not self._overrides.train_only:
            self._run_with_tokenizer(corpora)

    def _run_with_tokenizer(self, corpora: Corpora) -> None:
        job = self._job
        if job.count and not self._part:
            self._count(corpora, job.count)
        if job.encode:
            self._encode(corpora, job.encode)
        if job.report and not self._part:
            self._report(corpora, job.report)
        if job.vocab and not self._part:
            self._vocab(corpora, job.vocab)

    def _values(self, section: Section) -> dict[str, Any]:
        """Return the settings for a step's verb. Where there is something to replace, --retrain replaces it too."""
        values = section | self._resources
        if "overwrite" in section and (self._overrides.overwrite or self._overrides.retrain):
            values["overwrite"] = True
        if "retrain" in section and self._overrides.retrain:
            values["retrain"] = True
        if "max_removed" in section and self._overrides.max_removed is not None:
            values["max_removed"] = self._overrides.max_removed
        return values

    def _train(self, corpora: Corpora, section: Section) -> bool:
        """Return whether there is a tokenizer to go on with, which in a dry run there may not be."""
        values = self._values(section)
        encode = self._job.encode
        if encode and self._job.stems_from_train(encode["tokenizer"]):
            refuse_lacking_eos_or_bos(Training.pick(values), encode)
        return self._make_tokenizer("train", section["output"], verbs.train_run(corpora, section["output"], values))

    def _prune(self, corpora: Corpora, section: Section) -> bool:
        """Return whether there is a tokenizer to go on with, as `_train` does."""
        run = verbs.prune_run(self._tokenizers.of(section), corpora, section["output"], self._values(section))
        return self._make_tokenizer("prune", section["output"], run)

    def _make_tokenizer(self, title: str, output: str, run: "TrainRun") -> bool:
        """Make or keep a step's tokenizer. Return False if it is yet to be made."""
        run = dataclasses.replace(run, corpus_may_change=True)
        trained = verbs.kept_by(run) if self._overrides.dry_run or self._part else run.run()
        if trained:
            self._tokenizers.add_made(output, trained.tokenizer)
            self._outcome.summary[title] = trained.summary
        elif self._part:
            raise UsageError(f"Parts need the tokenizer in {output}. Run the job with --train-only first.")
        else:
            log.info("Dry run: would %s a tokenizer into %s, and do the rest of the job anew.", title, output)
            self._outcome.summary[title] = {"output": plain_text(output), "dry_run": True}
        return trained is not None

    def _count(self, corpora: Corpora, section: Section) -> None:
        if self._overrides.dry_run:
            log.info("Dry run: would count the corpus.")
            return
        tokenizers = self._tokenizers.all_of(section)
        for name, corpus in corpora.items():
            with about(name):
                self._outcome.counts[name] = verbs.count(corpus, tokenizers, self._values(section))
        self._outcome.summary["count"] = _one_or_by_name(self._outcome.counts)

    def _encode(self, corpora: Corpora, section: Section) -> None:
        values = self._values(section) | {
            "dry_run": section["dry_run"] or self._overrides.dry_run,
            "part": self._part,
        }
        tokenizer = self._tokenizers.of(section)
        if not (values["dry_run"] or self._part or self._overrides.retrain):
            after_the_first = dict(list(corpora.items())[1:])  # which its own run checks before anything has changed
            self._refuse_removals(after_the_first, section, lambda _: tokenizer)
        summaries = {}
        for name, folder in self._job.dataset_folders().items():
            with about(name):
                encoded = verbs.encode(corpora[name], tokenizer, folder, values | self._own_settings(name))
            summaries[name] = encoded.summary
            if encoded.first_example:
                self._outcome.first_examples.append(encoded.first_example)
            if len(corpora) == 1 and not self._job.report:
                self._outcome.report = encoded.report
        self._outcome.summary["encode"] = _one_or_by_name(summaries)

    def _own_settings(self, corpus_name: str) -> dict[str, Any]:
        return self._job.examples_of(corpus_name) | {"keep": self._job.keep_of(corpus_name)}

    def _refuse_removals(
        self, corpora: Corpora, section: Section, tokenizer_for: Callable[[str], "Tokenizer | None"]
    ) -> None:
        """Hold some datasets to max_removed before a step changes anything. `tokenizer_for` is given each one's folder.

        Their own runs plan and check again, as those hold the lock, and may start hours later.
        """
        values = self._values(section)
        if values["max_removed"] is None:
            return
        folders = self._job.dataset_folders()
        for name, corpus in corpora.items():
            if tokenizer := tokenizer_for(folders[name]):
                with about(name):
                    verbs.encode(corpus, tokenizer, folders[name], values | self._own_settings(name), only_checks=True)

    def _report(self, corpora: Corpora, section: Section) -> None:
        if self._overrides.dry_run:
            log.info("Dry run: would write a report to %s.", section["output"])
            return
        tokenizers = self._tokenizers.all_of(section)
        values = self._values(section)
        reported = verbs.report_on_corpora(corpora, tokenizers, section["output"], values)
        self._outcome.summary["report"] = reported.summary
        self._outcome.report = reported.report
        self._outcome.breaches = reported.breaches

    def _vocab(self, corpora: Corpora, section: Section) -> None:
        encode = self._job.encode or {}
        if self._overrides.dry_run or encode.get("dry_run"):
            log.info("Dry run: would list the vocabulary's entries.")
            return
        if section["tokenizer"] or self._job.makes_tokenizer:
            tokenizer = self._tokenizers.of(section)
        else:
            tokenizer = self._tokenizers.of(encode)
        against = self._tokenizers.of(section, "against") if section["against"] else None
        values = self._values(section)
        paths = self._paths_to_count(tokenizer) if section["corpus"] is None else section["corpus"]
        if paths is None:
            inventory = verbs.vocab_on_corpora(tokenizer, against, corpora, section["output"], values)
        else:
            inventory = verbs.vocab(tokenizer, against, Corpus(paths) if paths else None, section["output"], values)
        self._outcome.summary["vocab"] = inventory.summary

    def _paths_to_count(self, tokenizer: "Tokenizer") -> tuple[str, ...] | None:
        """Return the job's datasets if [vocab] is better served by them, or None if it is to read the corpora.

        A dataset has stored the counts of its own tokenizer, and only a dataset has the text of conversations.
        """
        encode = self._job.encode
        if not encode:
            return None
        made_the_datasets = self._tokenizers.of(encode).fingerprint == tokenizer.fingerprint
        return tuple(self._job.dataset_folders().values()) if made_the_datasets or self._job.has_examples else None

    def _export(self, section: Section) -> None:
        encode = self._job.encode or {}
        datasets = section["dataset"] or list(self._job.dataset_folders().values())
        if self._overrides.dry_run or encode.get("dry_run"):
            log.info("Dry run: would export %s to %s, unless that is up to date.", some(datasets), section["output"])
            return
        summary = verbs.export(datasets, section["output"], self._values(section))
        self._outcome.summary.setdefault("export", []).append(summary)


def _one_or_by_name(summaries: dict[str, verbs.Summary]) -> verbs.Summary:
    return summaries.get(UNNAMED, summaries)
