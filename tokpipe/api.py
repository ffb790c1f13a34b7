"""The verbs as Python functions. Their keyword arguments are the command line's flags."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast, overload

from tokpipe import verbs
from tokpipe.dataset.reader import Dataset
from tokpipe.errors import CheckError
from tokpipe.job import load_job, run_job
from tokpipe.settings import Corpus, Resources, StrPath
from tokpipe.settings.access import sharing_access
from tokpipe.settings.fields import Settings, definitions, refuse_unknown, values_for
from tokpipe.settings.running import JobOverrides
from tokpipe.settings.tokenizers import RankSplit
from tokpipe.tokenizer import Tokenizer

if TYPE_CHECKING:
    import polars as pl

F = TypeVar("F", bound=Callable[..., Any])
CorpusLike: TypeAlias = Corpus | StrPath | Iterable[StrPath]
TokenizerLike: TypeAlias = Tokenizer | StrPath


def _takes_settings(*classes: type[Settings]) -> Callable[[F], F]:
    """Limit a function's `**settings` to those of some groups, and list them in its signature for help().

    Each call is one run, in which the credentials in a URL hold for its whole bucket.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = {name: parameter for name, parameter in signature.parameters.items() if name != "settings"}

        @functools.wraps(function)
        def checked(*arguments: Any, **named: Any) -> Any:
            refuse_unknown([name for name in named if name not in own], *classes)
            with sharing_access():
                return function(*arguments, **named)

        parameters = [*own.values(), *_as_parameters(classes)]
        checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate


def _as_parameters(classes: Iterable[type[Settings]]) -> list[inspect.Parameter]:
    parameters = []
    for definition in definitions(*classes):
        if definition.name != "paths":  # the argument `corpus` gives those
            default = inspect.Parameter.empty if definition.is_required else definition.default
            parameters.append(inspect.Parameter(definition.name, inspect.Parameter.KEYWORD_ONLY, default=default))
    return parameters


def _as_corpus(given: CorpusLike, settings: dict[str, Any]) -> Corpus:
    """Return a corpus with those of its settings that were passed to the call itself."""
    passed = values_for(Corpus, settings)
    if isinstance(given, Corpus):
        return dataclasses.replace(given, **passed)
    return Corpus.pick(passed | {"paths": given})


def _refuse_breaches(breaches: list[str]) -> None:
    if breaches:
        raise CheckError(" ".join(breaches))


@_takes_settings(*verbs.TRAIN_SETTINGS, Corpus, Resources)
def train(corpus: CorpusLike, output: StrPath | None = None, **settings: Any) -> Tokenizer:
    """Sample a corpus and learn a byte-level BPE tokenizer from it. With `output`, save it there."""
    return verbs.train(_as_corpus(corpus, settings), output, settings).tokenizer


@overload
def encode(
    corpus: CorpusLike, tokenizer: TokenizerLike, output: StrPath, *, dry_run: Literal[True], **settings: Any
) -> dict[str, Any]: ...
@overload
def encode(
    corpus: CorpusLike, tokenizer: TokenizerLike, output: StrPath, *, part: str | tuple[int, int], **settings: Any
) -> dict[str, Any]: ...
@overload
def encode(
    corpus: CorpusLike,
    tokenizer: TokenizerLike,
    output: StrPath,
    *,
    dry_run: Literal[False] = False,
    part: None = None,
    **settings: Any,
) -> Dataset: ...
@_takes_settings(*verbs.ENCODE_SETTINGS, RankSplit, Corpus, Resources)
def encode(corpus: CorpusLike, tokenizer: TokenizerLike, output: StrPath, **settings: Any) -> Dataset | dict[str, Any]:
    """Encode a corpus into Parquet shards, or bring them up to date. A dry run or a part returns a summary."""
    encoded = verbs.encode(_as_corpus(corpus, settings), tokenizer, output, settings)
    if settings.get("dry_run") or settings.get("part"):
        return encoded.summary
    return Dataset(output)


@_takes_settings(*verbs.REPORT_SETTINGS, RankSplit, Corpus, Resources)
def report(
    corpus: CorpusLike | Dataset,
    tokenizers: TokenizerLike | Iterable[TokenizerLike] = (),
    output: StrPath | None = None,
    **settings: Any,
) -> "pl.DataFrame":
    """Return a row per tokenizer and language, for a corpus or for a dataset. With `output`, also write the files."""
    if isinstance(tokenizers, str) or not isinstance(tokenizers, Iterable):
        tokenizers = [tokenizers]
    reported = verbs.report(_as_corpus(corpus, settings), list(tokenizers), output, settings)
    _refuse_breaches(reported.breaches)
    return reported.as_frame()


@_takes_settings(*verbs.EXPORT_SETTINGS, Resources)
def export(dataset: Dataset | StrPath, output: StrPath, **settings: Any) -> dict[str, Any]:
    """Write a dataset in a trainer's format. Returns what each split and language holds."""
    return verbs.export(dataset, output, settings)


@_takes_settings(JobOverrides, Resources)
def run(job: StrPath, **settings: Any) -> dict[str, Any]:
    """Run a TOML job file. Returns a summary of each step, by section."""
    outcome = run_job(load_job(job), settings)
    _refuse_breaches(outcome.breaches)
    return outcome.summary
