"""The verbs as Python functions. Their keyword arguments are the command line's flags."""

import contextlib
import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, cast, overload

from tokpipe import verbs
from tokpipe.corpus.python_inputs import paths_or_records
from tokpipe.errors import CheckError, MissingInputError, UsageError
from tokpipe.job import load_job, run_job
from tokpipe.log import collecting_warnings, with_warnings
from tokpipe.reading import Dataset
from tokpipe.settings import Corpus, Resources, StrPath
from tokpipe.settings.access import sharing_access
from tokpipe.settings.entries import optional_corpus
from tokpipe.settings.fields import Settings, definitions, refuse_unknown, values_for
from tokpipe.settings.running import JobOverrides
from tokpipe.settings.tokenizers import RankSplit
from tokpipe.tokenizer import Tokenizer
from tokpipe.workers.polars_threads import in_a_host
from tokpipe.workers.ray_session import leaving_ray_afterwards

if TYPE_CHECKING:
    import polars as pl

F = TypeVar("F", bound=Callable[..., Any])


class ArrowStream(Protocol):
    """A table of any library that can hand Arrow its rows."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


CorpusLike: TypeAlias = Corpus | StrPath | Iterable[Any] | ArrowStream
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
            with leaving_ray_afterwards(), in_a_host(), sharing_access(), collecting_warnings():
                result = function(*arguments, **named)
                return with_warnings(result) if isinstance(result, dict) else result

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


@contextlib.contextmanager
def _as_corpus(given: CorpusLike, settings: dict[str, Any]) -> Iterator[tuple[Corpus, Any]]:
    """Give a corpus with the settings that were passed to the call itself, and its records if it has no files."""
    passed = values_for(Corpus, settings)
    if isinstance(given, Corpus):
        yield dataclasses.replace(given, **passed), None
        return
    paths, records = paths_or_records(given)
    if paths == () and not passed.get("input_list"):
        raise UsageError("No input is given: the iterable is empty. Give paths or documents.")
    try:
        yield Corpus.pick(settings | {"paths": paths}), records
    except MissingInputError as error:
        if isinstance(given, str | os.PathLike):
            raise
        raise MissingInputError(f"{error} If the strings are documents, give each as {{'text': ...}}.") from None


def _is_one(given: Any) -> bool:
    """Tell one tokenizer or dataset from several. A Dataset is a path, though it can be iterated."""
    return isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)


def _as_list(given: Any) -> list[Any]:
    return [given] if _is_one(given) else list(given)


def _refuse_breaches(breaches: list[str]) -> None:
    if breaches:
        raise CheckError(" ".join(breaches))


@_takes_settings(*verbs.TRAIN_SETTINGS, Corpus, Resources)
def train(corpus: CorpusLike, output: StrPath | None = None, **settings: Any) -> Tokenizer:
    """Sample a corpus and learn a BPE, Unigram or WordPiece tokenizer. With `output`, save it there."""
    with _as_corpus(corpus, settings) as (described, records):
        return verbs.train(described, output, settings, records=records).tokenizer


@_takes_settings(*verbs.PRUNE_SETTINGS, RankSplit, Corpus, Resources)
def prune(tokenizer: TokenizerLike, corpus: CorpusLike, output: StrPath | None = None, **settings: Any) -> Tokenizer:
    """Shrink a tokenizer to the entries that serve a corpus best. With `output`, save it there, with id_map.json."""
    with _as_corpus(corpus, settings) as (described, records):
        return verbs.prune(tokenizer, described, output, settings, records).tokenizer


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
    with _as_corpus(corpus, settings) as (described, records):
        encoded = verbs.encode(described, tokenizer, output, settings, records)
    if settings.get("dry_run") or settings.get("part"):
        return encoded.summary
    return Dataset(output)


@_takes_settings(*verbs.COUNT_SETTINGS, RankSplit, Corpus, Resources)
def count(corpus: CorpusLike, tokenizers: TokenizerLike | Iterable[TokenizerLike], **settings: Any) -> dict[str, Any]:
    """Return a corpus's documents, bytes and tokens, by tokenizer and language. With `sample`, they are estimated."""
    with _as_corpus(corpus, settings) as (described, records):
        return verbs.count(described, _as_list(tokenizers), settings, records)


@_takes_settings(*verbs.REPORT_SETTINGS, RankSplit, Corpus, Resources)
def report(
    corpus: CorpusLike | Dataset,
    tokenizers: TokenizerLike | Iterable[TokenizerLike] = (),
    output: StrPath | None = None,
    **settings: Any,
) -> "pl.DataFrame":
    """Return a row per tokenizer and language, for a corpus or each dataset. With `output`, also write the files."""
    with _as_corpus(corpus, settings) as (described, records):
        reported = verbs.report(described, _as_list(tokenizers), output, settings, records)
    _refuse_breaches(reported.breaches)
    return reported.as_frame()


@_takes_settings(*verbs.VOCAB_SETTINGS, RankSplit, Corpus, Resources)
def vocab(
    tokenizer: TokenizerLike,
    output: StrPath | None = None,
    *,
    against: TokenizerLike | None = None,
    corpus: CorpusLike | Dataset | None = None,
    **settings: Any,
) -> "pl.DataFrame":
    """Return a row per entry of a vocabulary, or per match of `search`. With `output`, also write the files."""
    if corpus is None:
        return verbs.vocab(tokenizer, against, optional_corpus((), settings), output, settings).table
    with _as_corpus(corpus, settings) as (described, records):
        return verbs.vocab(tokenizer, against, described, output, settings, records).table


@_takes_settings(*verbs.SHOW_SETTINGS, RankSplit)
def show(
    tokenizers: TokenizerLike | Iterable[TokenizerLike], text: str | dict[str, Any] | list[Any], **settings: Any
) -> dict[str, Any]:
    """Return the ids and readable tokens of a text, or of an example's record. A list of tokenizers gives a list."""
    return verbs.show(_as_list(tokenizers), text, settings, as_list=not _is_one(tokenizers))


@_takes_settings(*verbs.EXPORT_SETTINGS, Resources)
def export(dataset: StrPath | Iterable[StrPath], output: StrPath, **settings: Any) -> dict[str, Any]:
    """Write a dataset, or several, in a trainer's format. Returns what each split and language holds."""
    return verbs.export(_as_list(dataset), output, settings)


@_takes_settings(JobOverrides, Resources)
def run(job: StrPath, **settings: Any) -> dict[str, Any]:
    """Run a TOML job file. Returns a summary of each step, by section."""
    outcome = run_job(load_job(job), settings)
    _refuse_breaches(outcome.breaches)
    return outcome.summary
