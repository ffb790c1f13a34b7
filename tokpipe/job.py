"""A TOML job: checked whole, then run as calls to the verbs."""

import dataclasses
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Encoding, Resources, StrPath, Training, WordCounting
from tokpipe.settings.auditing import Auditing, Thresholds
from tokpipe.settings.exporting import Exporting, ExportSource
from tokpipe.settings.fields import TOKENIZER, Kind, Settings, is_model_name, refuse_unknown, unknown_name
from tokpipe.settings.verbs import Destination, JobOverrides, TokenizerChoice, TokenizerChoices
from tokpipe.storage.locations import location

if TYPE_CHECKING:
    from tokpipe.tokenizer import Tokenizer

SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "corpus": (Corpus,),
    "train": (Destination, Training),
    "encode": (Destination, TokenizerChoice, Encoding, WordCounting),
    "report": (Destination, TokenizerChoices, Auditing, Thresholds),
}
EXPORT = (Destination, ExportSource, Exporting)  # [export], or several [[export]]
_ALL = SECTIONS | {"export": EXPORT}


@dataclass(frozen=True)
class Job:
    resources: Resources
    sections: dict[str, tuple[Any, ...]]  # each has an instance of the classes that SECTIONS lists
    exports: list[tuple[Any, ...]]


@dataclass
class Outcome:
    summary: dict[str, Any] = field(default_factory=dict)
    reports: list[dict[str, Any]] = field(default_factory=list)
    breaches: list[dict[str, Any]] = field(default_factory=list)


def load_job(given: StrPath) -> Job:
    if not isinstance(path := location(given), Path):
        raise UsageError(f"{path} is a URL, and a job file must be local. Download it first.")
    try:
        content = path.read_bytes()
        text = content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
        return _parse(tomllib.loads(text), path.parent)
    except FileNotFoundError:
        raise UsageError(f"The job file {path} does not exist. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse(document: dict[str, Any], base: Path) -> Job:
    for name in document:
        if name not in _ALL and name not in Resources.names():
            raise UsageError(_misplaced(name) or unknown_name(name, [*_ALL, *Resources.names()], "section or key"))
    sections: dict[str, tuple[Any, ...]] = {}
    for name in filter(document.__contains__, SECTIONS):
        sections[name] = _section(
            name, document[name], base, sections["train"][0].output if "train" in sections else ""
        )
    listed = document.get("export", [])
    exports = [_section("export", table, base, "") for table in (listed if isinstance(listed, list) else [listed])]
    verbs = [settings for name, settings in sections.items() if name != "corpus"]
    if not (verbs or exports) or (verbs and "corpus" not in sections):
        raise UsageError("A job needs a [corpus] section and one of [train], [encode] and [report]; or an [export].")
    for name, key in (("encode", "tokenizer"), ("report", "tokenizers")):
        if name in sections and "train" not in sections and not getattr(sections[name][1], key):
            raise UsageError(f"[{name}] needs the key {key}, since the job has no [train].")
    if "encode" not in sections and not all(source.dataset for _, source, _ in exports):
        raise UsageError("[export] needs the key dataset, since the job has no [encode].")
    outputs = [os.path.abspath(settings[0].output) for settings in (*verbs, *exports)]
    if len(set(outputs)) < len(outputs):
        raise UsageError("Each section needs its own output folder.")
    return Job(Resources.pick(document), sections, exports)


def _section(name: str, table: Any, base: Path, trained: str) -> tuple[Any, ...]:
    try:
        if not isinstance(table, dict):
            raise UsageError("It must be a table.")
        for key in table:
            if not any(key in cls.names() for cls in _ALL[name]) and (advice := _misplaced(key)):
                raise UsageError(advice)
        refuse_unknown(table, *_ALL[name])
        return tuple(_anchored(cls.pick(table), base, trained) for cls in _ALL[name])
    except UsageError as error:
        raise UsageError(f"in [{name}]: {error}") from None


def _misplaced(key: str) -> str | None:
    homes = [f"[{name}]" for name, classes in _ALL.items() if any(key in cls.names() for cls in classes)]
    if key in Resources.names():
        return f"The key {key!r} belongs at the top, above the first section."
    return f"The key {key!r} belongs in {' or '.join(homes)}." if homes else None


def _anchored(settings: Any, base: Path, trained: str) -> Any:
    """With its paths taken from the job file's folder."""

    def anchor(path: str, kind: Kind) -> str:
        local = os.path.normpath(base / path)
        is_name = kind.metavar == TOKENIZER.metavar and local != trained and is_model_name(path, local)
        return path if is_name or "://" in path else local

    changes = {}
    for item in dataclasses.fields(settings):
        value, kind = getattr(settings, item.name), item.metadata["kind"]
        if kind.is_path and value:
            paths = [anchor(path, kind) for path in (value if kind.many else [value])]
            changes[item.name] = paths if kind.many else paths[0]
    return dataclasses.replace(settings, **changes)


def run_job(job: Job, overrides: JobOverrides, resources: Mapping[str, Any]) -> Outcome:
    if resources.get("executor") == "local":
        resources = {"ray_address": None, **resources}
    using = dataclasses.replace(job.resources, **resources)
    if overrides.part and ("encode" not in job.sections or overrides.retrain):
        raise UsageError("--part only encodes. Give it to a job with an [encode] section, and without --retrain.")
    outcome = _run_on_corpus(job, overrides, using) if "corpus" in job.sections else Outcome()
    for destination, source, settings in (
        [] if outcome.breaches or overrides.train_only or _part(job, overrides) else job.exports
    ):
        dataset = source.dataset or job.sections["encode"][0].output
        if overrides.dry_run or outcome.summary.get("encode", {}).get("dry_run"):
            log.info("Dry run: would export %s to %s, unless that is up to date.", dataset, destination.output)
            continue
        from tokpipe.exports.verb import ExportRun

        settings = dataclasses.replace(
            settings, overwrite=settings.overwrite or overrides.overwrite or overrides.retrain
        )
        summary = ExportRun(location(dataset), location(destination.output), settings, using).run()
        outcome.summary.setdefault("export", []).append(summary)
    return outcome


def _part(job: Job, overrides: JobOverrides) -> tuple[int, int] | None:
    return overrides.part or (job.sections["encode"][2].part if "encode" in job.sections else None)


def _run_on_corpus(job: Job, overrides: JobOverrides, using: Resources) -> Outcome:
    from tokpipe.corpus.listing import list_corpus
    from tokpipe.encoding.verb import EncodeRun
    from tokpipe.tokenizer.tokenizer import Tokenizer, load_all
    from tokpipe.training.verb import TrainRun

    (corpus,), outcome = job.sections["corpus"], Outcome()
    # Loaded first, so that a wrong path stops the job before hours of training.
    own = os.path.abspath(job.sections["train"][0].output) if "train" in job.sections else None
    loaded: dict[str, Tokenizer] = {}
    for choice in (job.sections[name][1] for name in ("encode", "report") if name in job.sections):
        named = choice.tokenizers if isinstance(choice, TokenizerChoices) else [choice.tokenizer]
        others = [path for path in named if path and os.path.abspath(path) != own]
        loaded |= zip(others, load_all(others, choice.split), strict=True)
    trained: Tokenizer | None = None

    if "train" in job.sections:
        destination, training = job.sections["train"]
        if overrides.retrain:
            training = dataclasses.replace(training, retrain=True)
        _check_tokens(job, training, loaded)
        train = TrainRun(corpus, location(destination.output), training, using, corpus_may_change=True)
        result = train.kept(list_corpus(corpus)) if overrides.dry_run or _part(job, overrides) else train.run()
        if result is None and _part(job, overrides):
            raise UsageError(f"Parts need the tokenizer in {destination.output}. Run the job with --train-only first.")
        if result is None:
            log.info("Dry run: would train a tokenizer into %s, and do the rest of the job anew.", destination.output)
            return Outcome({"train": {"output": destination.output, "dry_run": True}})
        trained, outcome.summary["train"] = result.tokenizer, result.summary
    if overrides.train_only:
        return outcome

    def tokenizer(path: str | None) -> "Tokenizer":
        chosen = loaded.get(path or "", trained)
        assert chosen is not None
        return chosen

    if "encode" in job.sections:
        destination, choice, encoding, counting = job.sections["encode"]
        overwrite = encoding.overwrite or overrides.overwrite or overrides.retrain
        encoding = dataclasses.replace(
            encoding, dry_run=encoding.dry_run or overrides.dry_run, overwrite=overwrite, part=_part(job, overrides)
        )
        encoded = EncodeRun(
            corpus, tokenizer(choice.tokenizer), location(destination.output), encoding, counting, using
        ).run()
        outcome.summary["encode"] = encoded.summary
        outcome.reports += [encoded.report] if encoded.report and "report" not in job.sections else []

    if "report" in job.sections and not _part(job, overrides):
        destination, choices, auditing, thresholds = job.sections["report"]
        if overrides.dry_run:
            log.info("Dry run: would write a report to %s.", destination.output)
            return outcome
        from tokpipe.audit.verb import ReportRun, summarize

        tokenizers = [tokenizer(path) for path in choices.tokenizers or [None]]
        report = ReportRun(tokenizers, location(destination.output), auditing, thresholds, using).on_corpus(corpus)
        outcome.breaches = report["breaches"]
        outcome.summary["report"] = summarize(report, destination.output)
        outcome.reports.append(report)
    return outcome


def _check_tokens(job: Job, training: Training, loaded: Mapping[str, Any]) -> None:
    """A job's own tokenizer is yet to be made, but its special tokens are known."""
    from tokpipe.tokenizer.model import known_eos

    if "encode" not in job.sections or job.sections["encode"][1].tokenizer in loaded:
        return
    encoding = job.sections["encode"][2]
    if encoding.eos is None and not training.extend and known_eos(training.special_tokens) is None:
        raise UsageError("No special token in [train] is a known EOS. Set eos in [encode] (--eos) to one, or to none.")
    for key, token in (("eos", encoding.eos), ("bos", encoding.bos)):
        if not training.extend and token not in (None, "none", *training.special_tokens) and len(token.encode()) > 1:
            raise UsageError(f"{key} in [encode] is {token!r}, which is not among special in [train]. Add it there.")
