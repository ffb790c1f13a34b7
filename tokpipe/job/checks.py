"""Refusing a job whose sections do not go together."""

import os

from tokpipe import verbs
from tokpipe.errors import UsageError
from tokpipe.job.sections import Job, Section, is_made_by
from tokpipe.settings import Encoding
from tokpipe.settings.corpus import STDIN, UNNAMED
from tokpipe.settings.examples import Examples
from tokpipe.settings.fields import unknown_name
from tokpipe.settings.keeping import DATASET_COLUMN


def check_job(job: Job) -> None:
    _check_steps(job)
    _check_inputs(job)
    if sum(STDIN in section["paths"] for section in job.corpora.values()) > 1:
        raise UsageError("Only one corpus can be read from stdin. Save the others to files.")
    for title, section in (("train", job.train), ("prune", job.prune)):
        if section and section["mix"]:
            _check_training_mix(job, section, title)
    if job.report and job.report["reference"] and UNNAMED not in job.corpora:
        raise UsageError("reference in [report] needs parallel text, as one [corpus] without a name.")
    _check_examples(job)
    if job.vocab:
        _check_vocab(job, job.vocab)
    kept_columns = _kept_columns(job)
    for number, export in enumerate(job.exports):
        _check_after(export, job.exports[number:])
        if not export["dataset"]:
            _check_against_corpora(export, job, kept_columns)


def _check_steps(job: Job) -> None:
    """Refuse a job with nothing to do, or with two steps that write to one folder."""
    on_the_corpus = [section for section in (job.train, job.prune, job.count, job.encode, job.report) if section]
    steps = [*on_the_corpus, *job.exports]
    if not (steps or job.vocab) or (on_the_corpus and not job.corpora):
        raise UsageError(
            "A job needs a [corpus] section and one of [train], [prune], [count], [encode] and [report]; or an "
            "[export] or a [vocab]."
        )
    folders = [step["output"] for step in steps if step is not job.count]
    folders += [folder for name, folder in job.dataset_folders().items() if name != UNNAMED]
    if len(set(map(os.path.abspath, folders))) < len(folders):
        raise UsageError("Each section needs its own output folder.")


def _check_inputs(job: Job) -> None:
    """Refuse a step whose tokenizer or dataset is neither named nor made by an earlier step."""
    if job.encode and not job.encode["tokenizer"] and not job.makes_tokenizer:
        raise UsageError("[encode] needs the key tokenizer, since the job has no [train].")
    for name, section in (("count", job.count), ("report", job.report)):
        if section and not section["tokenizers"] and not job.makes_tokenizer:
            raise UsageError(f"[{name}] needs the key tokenizers, since the job has no [train].")
    if job.prune:
        _check_prune(job, job.prune)
    if not job.encode and not all(export["dataset"] for export in job.exports):
        raise UsageError("[export] needs the key dataset, since the job has no [encode].")


def _check_prune(job: Job, prune: Section) -> None:
    if not (prune["tokenizer"] or job.train):
        raise UsageError("[prune] needs the key tokenizer, since the job has no [train].")
    if prune["tokenizer"] and os.path.abspath(prune["tokenizer"]) == os.path.abspath(prune["output"]):
        raise UsageError("[prune] would replace its own tokenizer. Choose another output folder.")
    if job.train and is_made_by(job.train, prune["tokenizer"]) and prune["vocab_size"] >= job.train["vocab_size"]:
        raise UsageError("vocab_size in [prune] must be below that in [train], whose tokenizer it shrinks.")


def _check_vocab(job: Job, vocab: Section) -> None:
    if not (vocab["tokenizer"] or job.makes_tokenizer or job.encode):
        raise UsageError("[vocab] needs the key tokenizer, since the job has no [train] or [encode].")
    if STDIN in (vocab["corpus"] or ()):
        raise UsageError("corpus in [vocab] cannot be stdin. Give - as the paths of [corpus] instead.")
    if vocab["corpus"] is None and job.has_examples and not job.encode:
        raise UsageError("[vocab] counts conversations and pairs in their dataset. Add [encode], or set corpus = [].")


def _check_examples(job: Job) -> None:
    """Refuse settings for examples that no corpus has, and a step for plain text on a corpus that has examples."""
    has_any = False
    for name in job.corpora:
        if Examples.if_wanted(job.examples_of(name)):
            _refuse_steps_for_text(job, name)
            has_any = True
    if job.encode and not has_any:
        Examples.pick(job.encode).refuse_unused()


def _refuse_steps_for_text(job: Job, corpus: str) -> None:
    steps = {"train": job.train, "prune": job.prune, "count": job.count, "report": job.report}
    for title, section in steps.items():
        mix = dict(section.get("mix", ())) if section else {}
        if section and (corpus in mix or not mix):
            name = corpus or "[corpus]"
            raise UsageError(f"[{title}] reads plain text, and {name} has conversations or pairs. Give it another job.")


def _check_training_mix(job: Job, section: Section, title: str) -> None:
    if UNNAMED in job.corpora:
        raise UsageError(
            f"mix in [{title}] weighs [[corpus]] tables by their names. To weigh languages, give lang_weight."
        )
    _check_names(section, title, job)
    for key in ("classic", "parity"):
        if section.get(key):
            raise UsageError(f"mix and {key} in [train] both say what text counts for. Give one of them.")


def _check_names(section: Section, title: str, job: Job) -> None:
    for name, _ in section["mix"]:
        if name not in job.corpora:
            raise UsageError(f"in [{title}]: {unknown_name(name, job.corpora, 'corpus')}")


def _kept_columns(job: Job) -> list[str]:
    """Return the names of the columns that any dataset of the job will keep."""
    names = []
    for corpus in job.corpora:
        try:
            names += [kept.name for kept in Encoding(keep=job.keep_of(corpus)).kept_fields]
        except UsageError as error:
            raise UsageError(f"in the corpus {corpus}: {error}" if corpus else f"in [corpus]: {error}") from None
    return list(dict.fromkeys(names))


def _check_after(export: Section, not_yet_made: list[Section]) -> None:
    outputs = {os.path.abspath(other["output"]) for other in not_yet_made}
    for folder in export["after"]:
        if os.path.abspath(folder) in outputs:
            raise UsageError(f"after in [export] names {folder}, which is not made before it. Put that export first.")


def _check_against_corpora(export: Section, job: Job, kept_columns: list[str]) -> None:
    """Refuse an export of the job's own datasets that names a dataset or a column which they will lack."""
    if export["by"] == DATASET_COLUMN and UNNAMED not in job.corpora:
        _check_names(export, "export", job)
    try:
        verbs.check_export_columns(export, kept_columns)
    except UsageError as error:
        raise UsageError(f"in [export]: {error}") from None
