"""The verbs as Python functions. Their keyword arguments are the command line's flags."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, overload

from tokpipe.audit.display import refuse_breaches
from tokpipe.dataset.manifest import is_dataset
from tokpipe.dataset.reader import Dataset
from tokpipe.errors import UsageError, machine_errors
from tokpipe.job import load_job, run_job
from tokpipe.settings import Corpus, Encoding, Resources, StrPath, Training, WordCounting
from tokpipe.settings.auditing import Auditing, Thresholds
from tokpipe.settings.exporting import Exporting
from tokpipe.settings.fields import Settings, refuse_unknown
from tokpipe.settings.verbs import Destination, JobOverrides, RankSplit
from tokpipe.storage.locations import Location, Url, location
from tokpipe.tokenizer.tokenizer import Tokenizer, load_all

if TYPE_CHECKING:
    import polars as pl

F = TypeVar("F", bound=Callable[..., Any])
CorpusLike: TypeAlias = Corpus | StrPath | Iterable[StrPath]
TokenizerLike: TypeAlias = Tokenizer | StrPath


def _taking(*classes: type[Settings]) -> Callable[[F], F]:
    """Spell `**settings` out in the signature, for help() and for completion in notebooks."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        parameters = {name: value for name, value in signature.parameters.items() if name != "settings"}
        for field in (field for cls in classes for field in dataclasses.fields(cls) if field.name != "paths"):
            default = inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default
            parameters[field.name] = inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default)
        function.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        return function

    return decorate


def _corpus(given: CorpusLike, settings: dict[str, Any]) -> Corpus:
    own = {name: settings[name] for name in Corpus.names() if name in settings}
    return dataclasses.replace(given, **own) if isinstance(given, Corpus) else Corpus.pick(own | {"paths": given})


def _folder(given: Any) -> Location:
    return location(Destination(output=str(given) if isinstance(given, Url) else given).output)


@_taking(Training, Corpus, Resources)
def train(corpus: CorpusLike, output: StrPath | None = None, **settings: Any) -> Tokenizer:
    """Sample a corpus and learn a byte-level BPE tokenizer from it. With `output`, save it there."""
    from tokpipe.training.verb import TrainRun

    refuse_unknown(settings, Training, Corpus, Resources)
    folder = None if output is None else _folder(output)
    with machine_errors():
        return (
            TrainRun(_corpus(corpus, settings), folder, Training.pick(settings), Resources.pick(settings))
            .run()
            .tokenizer
        )


@overload
def encode(
    corpus: CorpusLike, tokenizer: TokenizerLike, output: StrPath, *, dry_run: Literal[True], **settings: Any
) -> dict[str, Any]: ...
@overload
def encode(
    corpus: CorpusLike, tokenizer: TokenizerLike, output: StrPath, *, dry_run: Literal[False] = False, **settings: Any
) -> Dataset: ...
@_taking(Encoding, WordCounting, RankSplit, Corpus, Resources)
def encode(corpus: CorpusLike, tokenizer: TokenizerLike, output: StrPath, **settings: Any) -> Dataset | dict[str, Any]:
    """Encode a corpus into Parquet shards, or bring them up to date. A dry run or a part returns a summary."""
    from tokpipe.encoding.verb import EncodeRun

    refuse_unknown(settings, Encoding, WordCounting, RankSplit, Corpus, Resources)
    encoding, counting, resources = Encoding.pick(settings), WordCounting.pick(settings), Resources.pick(settings)
    with machine_errors():
        (chosen,) = load_all([tokenizer], RankSplit.pick(settings).split)
        job = EncodeRun(_corpus(corpus, settings), chosen, _folder(output), encoding, counting, resources)
        summary = job.run().summary
    return summary if encoding.dry_run or encoding.part else Dataset(output)


@_taking(Auditing, Thresholds, RankSplit, Corpus, Resources)
def report(
    corpus: CorpusLike | Dataset,
    tokenizers: TokenizerLike | Iterable[TokenizerLike] = (),
    output: StrPath | None = None,
    **settings: Any,
) -> "pl.DataFrame":
    """A row per tokenizer and language, for a corpus or for a dataset. With `output`, also write the files."""
    from tokpipe.audit.report import as_frame

    made = make_report(corpus, tokenizers, output, settings)
    refuse_breaches(made["breaches"])
    return as_frame(made)


def make_report(corpus: Any, tokenizers: Any, output: StrPath | None, settings: dict[str, Any]) -> dict[str, Any]:
    from tokpipe.audit.verb import ReportRun

    refuse_unknown(settings, Auditing, Thresholds, RankSplit, Corpus, Resources)
    inputs, folder = _corpus(corpus, settings), None if output is None else _folder(output)
    rest = Auditing.pick(settings), Thresholds.pick(settings), Resources.pick(settings)
    chosen = list(tokenizers) if isinstance(tokenizers, Iterable) and not isinstance(tokenizers, str) else [tokenizers]
    with machine_errors():
        job = ReportRun(load_all(chosen, RankSplit.pick(settings).split), folder, *rest)
        if len(inputs.paths) == 1 and is_dataset(location(inputs.paths[0])):
            if inputs != Corpus(inputs.paths):
                raise UsageError(f"{inputs.paths[0]} is a dataset, so it takes no corpus settings.")
            return job.on_dataset(location(inputs.paths[0]))
        if not chosen:
            raise UsageError("The input is not a finished dataset, so the report needs a tokenizer. Give one with -t.")
        return job.on_corpus(inputs)


@_taking(Exporting, Resources)
def export(dataset: Dataset | StrPath, output: StrPath, **settings: Any) -> dict[str, Any]:
    """Write a dataset in a trainer's format. Returns what each split and language holds."""
    from tokpipe.exports.verb import ExportRun

    refuse_unknown(settings, Exporting, Resources)
    with machine_errors():
        return ExportRun(_folder(dataset), _folder(output), Exporting.pick(settings), Resources.pick(settings)).run()


@_taking(JobOverrides, Resources)
def run(job: StrPath, **settings: Any) -> dict[str, Any]:
    """Run a TOML job file. Returns a summary of each step, by section."""
    refuse_unknown(settings, JobOverrides, Resources)
    resources = {name: settings[name] for name in Resources.names() if name in settings}
    with machine_errors():
        outcome = run_job(load_job(job), JobOverrides.pick(settings), resources)
    refuse_breaches(outcome.breaches)
    return outcome.summary
