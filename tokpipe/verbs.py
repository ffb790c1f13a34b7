"""Each verb, wired once. The command line, the Python functions and job files all call these.

A verb takes its settings as `values`: a mapping from the names of those that were given to their values. It picks its
groups of settings from them, and only then imports the code that does the work, so that --help and a wrong setting
load no heavy library. That is why the imports stand inside the functions.

A verb that reads a corpus also takes `records`: a Python caller's table or iterable, in place of stdin.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tokpipe.errors import UsageError, machine_errors
from tokpipe.settings import Corpus, Encoding, Resources, StrPath, Training, WordCounting
from tokpipe.settings.auditing import Auditing, Thresholds
from tokpipe.settings.corpus import STDIN, UNNAMED, Corpora, keeping, of_examples
from tokpipe.settings.counting import Counting
from tokpipe.settings.datasets import Collecting, Verifying
from tokpipe.settings.entries import Searching
from tokpipe.settings.examples import Examples
from tokpipe.settings.exporting import LANG_COLUMN, Exporting, Tracing
from tokpipe.settings.jobs import TrainingMix
from tokpipe.settings.pruning import Pruning
from tokpipe.settings.running import Destination
from tokpipe.settings.tokenizers import Converting, MergeListing, RankSplit, Showing

if TYPE_CHECKING:
    import polars as pl

    from tokpipe.audit.entries.verb import Inventory, VocabRun
    from tokpipe.audit.verb import ReportRun
    from tokpipe.encoding.verb import Encoded
    from tokpipe.storage.locations import Location, Url
    from tokpipe.tokenizer import Tokenizer
    from tokpipe.training.verb import Trained, TrainRun

Values = Mapping[str, Any]
Summary = dict[str, Any]  # what --json prints

# The groups of settings that a verb takes, however it is called, beside its input, its output and its resources.
TRAIN_SETTINGS = (Training,)
PRUNE_SETTINGS = (Pruning,)
ENCODE_SETTINGS = (Encoding, Examples, WordCounting)
REPORT_SETTINGS = (Auditing, Thresholds)
EXPORT_SETTINGS = (Exporting,)
COUNT_SETTINGS = (Counting,)
VOCAB_SETTINGS = (Searching,)
SHOW_SETTINGS = (Examples, Showing)


class Reported(NamedTuple):
    """The result of the report verb."""

    summary: Summary
    report: dict[str, Any]  # the content of report.json

    @property
    def breaches(self) -> list[str]:
        """A message for each limit that the report's metrics exceed."""
        return [breach["message"] for breach in self.report["breaches"]]

    def as_frame(self) -> "pl.DataFrame":
        from tokpipe.audit.rendering.tables import as_frame

        return as_frame(self.report)


def _location(path: "StrPath | Url") -> "Location":
    from tokpipe.storage.locations import location

    return location(path)


def _checked_path(given: "StrPath | Url") -> str:
    """Check a folder's path as the setting `output` is checked, and return it without credentials."""
    from tokpipe.storage.locations import Url

    return Destination.pick({"output": str(given) if isinstance(given, Url) else given}).output


def _folder(given: "StrPath | Url") -> "Location":
    from tokpipe.storage.locations import output_location

    return output_location(_checked_path(given))


def _optional_folder(given: StrPath | None) -> "Location | None":
    return None if given is None else _folder(given)


def load_tokenizers(given: Sequence["Tokenizer | StrPath"], values: Values) -> list["Tokenizer"]:
    """Load those of the tokenizers that are given by a path or a name."""
    split = RankSplit.pick(values).split
    from tokpipe.tokenizer import load_all

    with machine_errors():
        return load_all(given, split)


def known_eos(special_tokens: Iterable[str]) -> str | None:
    """Return the one of some special tokens that encode would take for the EOS."""
    from tokpipe.tokenizer.vocabulary import known_eos

    return known_eos(special_tokens)


def in_files(corpus: Corpus, values: Values, records: Any = None) -> contextlib.AbstractContextManager[Corpus]:
    """Give a corpus as files for the length of a `with` block. For a stream, those are a temporary copy."""
    if corpus.paths != (STDIN,):
        return contextlib.nullcontext(corpus)
    if values.get("part"):
        raise UsageError("Parts cannot share stdin or a Python corpus. Save it to files, or leave out --part.")
    from tokpipe.corpus.copying import copied

    return copied(corpus, records, Resources.pick(values))


def train(corpus: Corpus, output: StrPath | None, values: Values, records: Any = None) -> "Trained":
    """Learn a tokenizer, or keep the one that `output` has."""
    with machine_errors():
        run = train_run({UNNAMED: corpus}, output, values)
        with in_files(corpus, values, records) as readable:
            return dataclasses.replace(run, corpora={UNNAMED: readable}).run()


def train_run(corpora: Corpora, output: StrPath | None, values: Values) -> "TrainRun":
    """Return a run of train that has not started."""
    folder = _optional_folder(output)
    training = Training.pick(values)
    mix = TrainingMix.pick(values)
    resources = Resources.pick(values)
    from tokpipe.training.verb import TrainRun

    return TrainRun(mix.chosen(corpora), mix.weights, folder, training, resources)


def prune(
    tokenizer: "Tokenizer | StrPath", corpus: Corpus, output: StrPath | None, values: Values, records: Any = None
) -> "Trained":
    """Shrink a tokenizer for a corpus, or keep the result that `output` has."""
    with machine_errors():
        run = prune_run(tokenizer, {UNNAMED: corpus}, output, values)
        with in_files(corpus, values, records) as readable:
            return dataclasses.replace(run, corpora={UNNAMED: readable}).run()


def prune_run(tokenizer: "Tokenizer | StrPath", corpora: Corpora, output: StrPath | None, values: Values) -> "TrainRun":
    """Return a run of prune that has not started."""
    folder = _optional_folder(output)
    pruning = Pruning.pick(values)
    mix = TrainingMix.pick(values)
    resources = Resources.pick(values)
    from tokpipe.training.pruning.trainer import PruneTrainer
    from tokpipe.training.pruning.verb import PruneRun

    (base,) = load_tokenizers([tokenizer], values)
    trainer = PruneTrainer(base, pruning, _find_unreachable)
    return PruneRun(mix.chosen(corpora), mix.weights, folder, pruning.for_sampling(), resources, trainer=trainer)


def _find_unreachable(tokenizer: "Tokenizer") -> list[int]:
    """Return the ids that vocab calls unreachable. The audit is imported only by a run that prunes anew."""
    from tokpipe.audit.entries.reachability import unreachable_ids

    return unreachable_ids(tokenizer)


def kept_by(run: "TrainRun") -> "Trained | None":
    """Return the tokenizer that a run of train or prune would keep, or None if it would make one."""
    from tokpipe.corpus.listing_log import list_each

    run = run.under_stored_rules()
    return run.kept(list_each(run.corpora))


def encode(
    corpus: Corpus,
    tokenizer: "Tokenizer | StrPath",
    output: StrPath,
    values: Values,
    records: Any = None,
    *,
    only_checks: bool = False,
) -> "Encoded":
    """Encode a corpus into a dataset, or bring the dataset up to date; or only check that this would not be refused."""
    folder = _folder(output)
    encoding = Encoding.pick(values)
    examples = Examples.if_wanted(values)
    counting = WordCounting.pick(values)
    resources = Resources.pick(values)
    from tokpipe.encoding.verb import EncodeRun

    with machine_errors():
        (loaded,) = load_tokenizers([tokenizer], values)
        maker = None
        if examples:
            from tokpipe.encoding.examples import make_maker

            maker = make_maker(examples, loaded, allow_special=encoding.allow_special)
            corpus = of_examples(vars(corpus), maker)
        with in_files(keeping(corpus, encoding.kept_fields), values, records) as readable:
            run = EncodeRun(
                readable, loaded, folder, encoding, counting, resources, _make_dataset_report, maker, _prepare_report
            )
            return run.check() if only_checks else run.run()


def tokenizer_in(dataset: str) -> "Tokenizer | None":
    """Return a dataset's own tokenizer, unless that is missing or damaged."""
    from tokpipe.dataset.stored_tokenizer import intact_tokenizer

    with machine_errors():
        return intact_tokenizer(_folder(dataset))


def holds_dataset(output: str) -> bool:
    """Return whether an output folder is a finished dataset."""
    from tokpipe.dataset.manifest import is_dataset

    return is_dataset(_folder(output))


def count(corpus: Corpus, tokenizers: Sequence["Tokenizer | StrPath"], values: Values, records: Any = None) -> Summary:
    """Count a corpus's documents, bytes and tokens under each of some tokenizers. Nothing is written."""
    counting = Counting.pick(values)
    resources = Resources.pick(values)
    if not tokenizers:
        raise UsageError("Counting needs a tokenizer. Give one with -t.")
    from tokpipe.counting.verb import CountRun

    with machine_errors():
        loaded = load_tokenizers(tokenizers, values)
        with in_files(corpus, values, records) as readable:
            return CountRun(readable, loaded, counting, resources).run()


def _prepare_report() -> None:
    with contextlib.suppress(Exception):  # the report will fail likewise, but only once the dataset is finished
        from tokpipe.audit.verb import prepare_report

        prepare_report()


def _make_dataset_report(*arguments: Any) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Make the report of an encode run. The audit is imported only by a run that needs a new report."""
    from tokpipe.audit.verb import make_dataset_report

    return make_dataset_report(*arguments)


def report(
    given: Corpus,
    tokenizers: Sequence["Tokenizer | StrPath"],
    output: StrPath | None,
    values: Values,
    records: Any = None,
) -> Reported:
    """Report on the datasets that `given` names, or else on `given` as a corpus."""
    with machine_errors():
        run = _report_run(tokenizers, output, values)
        if folders := _dataset_folders(given):
            return _reported(run.on_datasets(folders), output)
        if not tokenizers:
            raise UsageError("The input is not a finished dataset, so the report needs a tokenizer. Give one with -t.")
        with in_files(given, values, records) as readable:
            return _reported(run.on_corpora({UNNAMED: readable}), output)


def _dataset_folders(given: Corpus) -> list["Location"]:
    """Return the datasets that an input names, or none if it is text."""
    from tokpipe.dataset.manifest import is_dataset

    # A corpus may have thousands of paths, and the listing tells of a dataset among them.
    if not given.paths or not is_dataset(_location(given.paths[0])):
        return []
    if given != Corpus(given.paths):
        raise UsageError(f"{given.paths[0]} is a dataset, so it takes no corpus settings.")
    folders = [_location(path) for path in given.paths]
    if other := next((folder for folder in folders if not is_dataset(folder)), None):
        raise UsageError(f"{folders[0]} is a dataset, and {other} is none. Give only datasets, or only text.")
    return folders


def report_on_corpora(corpora: Corpora, tokenizers: Sequence["Tokenizer"], output: StrPath, values: Values) -> Reported:
    """Report on the corpora of a job, which are in files."""
    with machine_errors():
        return _reported(_report_run(tokenizers, output, values).on_corpora(corpora), output)


def _reported(report: dict[str, Any], output: StrPath | None) -> Reported:
    from tokpipe.audit.verb import summarize

    return Reported(summarize(report, None if output is None else _checked_path(output)), report)


def _report_run(tokenizers: Sequence["Tokenizer | StrPath"], output: StrPath | None, values: Values) -> "ReportRun":
    folder = _optional_folder(output)
    auditing = Auditing.pick(values)
    thresholds = Thresholds.pick(values)
    resources = Resources.pick(values)
    from tokpipe.audit.verb import ReportRun

    return ReportRun(load_tokenizers(tokenizers, values), folder, auditing, thresholds, resources)


def vocab(
    tokenizer: "Tokenizer | StrPath",
    against: "Tokenizer | StrPath | None",
    given: Corpus | None,
    output: StrPath | None,
    values: Values,
    records: Any = None,
) -> "Inventory":
    """Say what a vocabulary holds, and how it is used in the datasets that `given` names, or in it as a corpus."""
    with machine_errors():
        run = _vocab_run(tokenizer, against, output, values)
        if given is None:
            return run.on_corpora({})
        if folders := _dataset_folders(given):
            return run.on_datasets(folders)
        with in_files(given, values, records) as readable:
            return run.on_corpora({UNNAMED: readable})


def vocab_on_corpora(
    tokenizer: "Tokenizer", against: "Tokenizer | None", corpora: Corpora, output: StrPath | None, values: Values
) -> "Inventory":
    """Say what a vocabulary holds, and how it is used in the corpora of a job, which are in files."""
    with machine_errors():
        return _vocab_run(tokenizer, against, output, values).on_corpora(corpora)


def _vocab_run(
    tokenizer: "Tokenizer | StrPath", against: "Tokenizer | StrPath | None", output: StrPath | None, values: Values
) -> "VocabRun":
    folder = _optional_folder(output)
    search = Searching.pick(values).search
    resources = Resources.pick(values)
    from tokpipe.audit.entries.verb import VocabRun

    if against is None:
        (own,) = load_tokenizers([tokenizer], values)
        return VocabRun(own, None, search, folder, resources)
    own, other = load_tokenizers([tokenizer, against], values)
    return VocabRun(own, other, search, folder, resources)


def export(datasets: Sequence[StrPath], output: StrPath, values: Values) -> Summary:
    """Write some datasets in a trainer's format."""
    if not datasets:
        raise UsageError("No dataset is given. Name the folder that encode wrote.")
    dataset_folders = [_location(dataset) for dataset in datasets]
    folder = _folder(output)
    exporting = Exporting.pick(values)
    resources = Resources.pick(values)
    from tokpipe.exports.verb import ExportRun

    with machine_errors():
        return ExportRun(dataset_folders, folder, exporting, resources).run()


def check_export_columns(values: Values, kept_columns: Sequence[str]) -> None:
    """Refuse a --by or a --where that must fail on datasets with these kept columns, before those are encoded."""
    exporting = Exporting.pick(values)
    if exporting.where or exporting.by != LANG_COLUMN:
        from tokpipe.exports.choosing import check_columns

        check_columns(exporting, kept_columns)


def trace(path: str, values: Values) -> Summary:
    """Find documents in a dataset or an export, with their sources and text."""
    tracing = Tracing.pick(values)
    from tokpipe.exports.trace import trace

    with machine_errors():
        return {"matches": trace(_location(path), tracing)}


def show(tokenizers: Sequence["Tokenizer | StrPath"], text: Any, values: Values, *, as_list: bool) -> Summary:
    """Encode one text, and return its ids and its tokens as a person can read them, under each tokenizer."""
    showing = Showing.pick(values)
    examples = Examples.if_wanted(values)
    if not tokenizers:
        raise UsageError("Showing tokens needs a tokenizer. Give one with -t.")
    if examples and showing.steps:
        raise UsageError("--steps replays the merges of a plain text. Leave it out.")
    from tokpipe.encoding.show_verb import show

    with machine_errors():
        return show(load_tokenizers(tokenizers, values), text, showing, examples, as_list=as_list)


def merges(tokenizer: str, values: Values) -> Summary:
    """List a tokenizer's merges."""
    split = RankSplit.pick(values).split
    first = MergeListing.pick(values).first
    from tokpipe.training.bpe.history import list_merges

    with machine_errors():
        return {"merges": list_merges(tokenizer, split, first)}


def convert(tokenizer: str, values: Values) -> Summary:
    """Write a tokenizer in another file format."""
    converting = Converting.pick(values)
    from tokpipe.tokenizer.convert import convert

    with machine_errors():
        (loaded,) = load_tokenizers([tokenizer], values)
        return convert(loaded, _folder(converting.output), converting.format)


def info(dataset: str) -> Summary:
    """Say what a dataset or an export holds and how it was made."""
    with machine_errors():
        if _is_export(dataset):
            from tokpipe.exports.describe import describe
        else:
            from tokpipe.dataset.describe import describe
        return describe(_location(dataset))


def _is_export(folder: str) -> bool:
    from tokpipe.exports.metadata import is_export

    return is_export(_location(folder))


def verify(dataset: str, values: Values) -> Summary:
    """Check a dataset against its manifest, or an export against its export.json."""
    verifying = Verifying.pick(values)
    resources = Resources.pick(values)
    with machine_errors():
        if _is_export(dataset):
            from tokpipe.exports.verify import verify
        else:
            from tokpipe.dataset.verify import verify
        return verify(_location(dataset), verifying, resources)


def gc(dataset: str, values: Values) -> Summary:
    """Remove what killed runs left in a dataset's folder."""
    collecting = Collecting.pick(values)
    from tokpipe.dataset.gc import collect

    with machine_errors():
        return collect(_location(dataset), collecting)
