"""The commands."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from tokpipe.cli.options import Command, flags
from tokpipe.cli.runner import Result, print_failure, runs
from tokpipe.errors import CheckError, UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Encoding, Resources, Training, WordCounting, urls
from tokpipe.settings.auditing import Auditing, Thresholds
from tokpipe.settings.exporting import Exporting, Tracing
from tokpipe.settings.verbs import (
    Collecting,
    Converting,
    Destination,
    JobOverrides,
    RankSplit,
    TokenizerChoice,
    TokenizerChoices,
    Verifying,
)
from tokpipe.storage.locations import Location, location
from tokpipe.version import __version__

inputs = click.argument("paths", metavar="INPUT...", nargs=-1)
reading = flags("Reading the corpus", Corpus)
resources = flags("Resources", Resources)
dataset = click.argument("dataset")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="tokpipe")
def main() -> None:
    """Turn a text corpus into a BPE tokenizer, Parquet token shards and a per-language report.

    Running a command again resumes it. Exit codes: 0 done, 1 a bug, 2 wrong usage or settings, 3 bad input data,
    4 a failed check, 75 try again.
    """


class _Command(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        urls.is_one_run = True
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if as_json:
                print_failure(urls.redact(error.format_message()), error.exit_code)
            raise click.UsageError(urls.redact(error.format_message()), ctx) from None


main.command_class = _Command


def _views() -> Any:
    """Loaded only if there is something to print."""
    from tokpipe.cli import views

    return views


def _printing(*reports: dict[str, Any] | None) -> Callable[[], None]:
    def show() -> None:
        for report in filter(None, reports):
            _views().print_report(report)

    return show


def _judged(breaches: list[dict[str, Any]]) -> int:
    for breach in breaches:
        log.error("%s", breach["message"])
    return CheckError.exit_code if breaches else 0


def _folder(values: dict[str, Any]) -> Location:
    return location(Destination.pick(values).output)


@main.command()
@click.argument("job", metavar="JOB.toml")
@flags("Job", JobOverrides)
@resources
@runs
def run(values: dict[str, Any]) -> Result:
    """Train, encode, report and export, as a job file says."""
    from tokpipe.job import load_job, run_job

    chosen = {name: values[name] for name in Resources.names() if name in values}
    outcome = run_job(load_job(values["job"]), JobOverrides.pick(values), chosen)

    def show() -> None:
        if outcome.summary.get("train", {}).get("trained"):
            _views().print_held_out(outcome.summary["train"]["held_out"])
        _printing(*outcome.reports)()

    return Result(outcome.summary, show, _judged(outcome.breaches))


@main.command()
@inputs
@flags("Training", Destination, Training)
@reading
@resources
@runs
def train(values: dict[str, Any]) -> Result:
    """Sample a corpus and learn a byte-level BPE tokenizer.

    INPUT is a file, a folder or a glob.
    """
    settings = Corpus.pick(values), _folder(values), Training.pick(values), Resources.pick(values)
    from tokpipe.training.verb import TrainRun

    summary = TrainRun(*settings).run().summary
    return Result(summary, lambda: _views().print_held_out(summary["held_out"]))


@main.command()
@inputs
@flags("Encoding", TokenizerChoice, Destination, Encoding, required=("tokenizer", "output"))
@flags("Report", WordCounting)
@reading
@resources
@runs
def encode(values: dict[str, Any]) -> Result:
    """Encode a corpus into Parquet shards, with a report.

    INPUT is a file, a folder or a glob. A second run encodes only what is new, changed or unfinished.
    """
    corpus = Corpus.pick(values)
    settings = _folder(values), Encoding.pick(values), WordCounting.pick(values), Resources.pick(values)
    from tokpipe.encoding.verb import EncodeRun
    from tokpipe.tokenizer import Tokenizer

    encoded = EncodeRun(corpus, Tokenizer.load(values["tokenizer"], split=values.get("split")), *settings).run()
    return Result(encoded.summary, _printing(encoded.report))


@main.command()
@inputs
@flags("Report", TokenizerChoices, Destination, Auditing, required=())
@flags("Thresholds", Thresholds)
@reading
@resources
@runs
def report(values: dict[str, Any]) -> Result:
    """Tokens per word and fertility for each language.

    INPUT is a corpus, measured under each -t, or one dataset, measured under its own tokenizer and any -t.
    Without -o the report is only printed; but that of a dataset alone goes to its own report folder.
    """
    from tokpipe.api import make_report
    from tokpipe.audit.verb import summarize
    from tokpipe.dataset.manifest import REPORT

    paths, tokenizers, output = values.pop("paths", ()), values.pop("tokenizers", ()), values.pop("output", None)
    if output is None and paths and not tokenizers:
        output = str(location(paths[0]) / REPORT)
    made = make_report(paths, tokenizers, output, values)
    return Result(summarize(made, output), _printing(made), _judged(made["breaches"]))


@main.command()
@dataset
@flags("Export", Destination, Exporting)
@resources
@runs
def export(values: dict[str, Any]) -> Result:
    """Write a dataset in the format that a trainer reads."""
    settings = _folder(values), Exporting.pick(values), Resources.pick(values)
    from tokpipe.cli.views import print_mix
    from tokpipe.exports.verb import ExportRun

    summary = ExportRun(location(values["dataset"]), *settings).run()
    return Result(summary, lambda: print_mix(summary["languages"]))


@main.command()
@dataset
@flags("What to find", Tracing)
@runs
def trace(values: dict[str, Any]) -> Result:
    """Find a document's source file, record and text.

    DATASET may also be an export, where the offset counts through the training files, or one of an export's files.
    """
    settings = Tracing.pick(values)
    from tokpipe.cli.views import print_traced
    from tokpipe.exports.trace import trace

    matches = trace(location(values["dataset"]), settings)
    return Result({"matches": matches}, lambda: print_traced(matches))


@main.command()
@click.argument("text")
@flags("Tokenizer", TokenizerChoice, required=("tokenizer",))
@click.option("--allow-special", is_flag=True, help="Turn special tokens in the text into their ids.")
@click.option("--steps", is_flag=True, help="Replay the merges, one after another.")
@runs
def show(values: dict[str, Any]) -> Result:
    """Print a text's tokens and ids, in colour.

    With - for TEXT, it is read from stdin.
    """
    from tokpipe.text.showing import spell
    from tokpipe.tokenizer import Tokenizer

    tokenizer = Tokenizer.load(values["tokenizer"], split=values.get("split"))
    piped = values["text"] == "-" and not sys.stdin.isatty()
    try:
        text = (sys.stdin.buffer.read() if piped else os.fsencode(values["text"])).decode()
    except UnicodeDecodeError as error:
        raise UsageError(f"Byte {error.start + 1} of the text is not valid UTF-8. Convert the text first.") from None
    ids = tokenizer.encode(text, allow_special=values["allow_special"])
    tokens = [spell(tokenizer.token_bytes(number)) for number in ids]
    summary: dict[str, Any] = {"ids": ids, "tokens": tokens, "engine": tokenizer.engine}
    if values["steps"]:
        from tokpipe.training.bpe.history import replay

        summary["steps"] = replay(tokenizer, text)
    return Result(summary, lambda: _views().print_tokens(tokens, ids, summary.get("steps", [])))


@main.command()
@click.argument("tokenizer")
@click.option("--first", type=click.IntRange(0), metavar="N", help="List only so many.")
@flags("Tokenizer", RankSplit)
@runs
def merges(values: dict[str, Any]) -> Result:
    """List a tokenizer's merges, with their counts and the tokens that they saved in training."""
    from tokpipe.training.bpe.history import list_merges

    rows = list_merges(values["tokenizer"], RankSplit.pick(values).split, values.get("first"))
    return Result({"merges": rows}, lambda: _views().print_merges(rows))


@main.command()
@click.argument("tokenizer")
@flags("Converting", Converting)
@runs
def convert(values: dict[str, Any]) -> Result:
    """Convert between tokenizer.json and .tiktoken.

    It checks that the ids agree before it writes, and refuses what the target cannot express.
    """
    settings = Converting.pick(values)
    from tokpipe.tokenizer import Tokenizer
    from tokpipe.tokenizer.convert import convert

    source = Tokenizer.load(values["tokenizer"], split=settings.split)
    return Result(convert(source, location(settings.output), settings.format))


@main.command()
@dataset
@runs
def info(values: dict[str, Any]) -> Result:
    """Say what a dataset holds and how it was made."""
    from tokpipe.cli.views import print_facts
    from tokpipe.dataset.describe import describe, in_words

    summary = describe(location(values["dataset"]))
    return Result(summary, lambda: print_facts(in_words(summary)))


@main.command()
@dataset
@flags("Checks", Verifying)
@resources
@runs
def verify(values: dict[str, Any]) -> Result:
    """Check a dataset's hashes, totals, ids, BOS and EOS.

    It exits 4 if anything is wrong, and marks each bad shard so that the next encode run repairs it.
    """
    from tokpipe.dataset.verify import verify

    summary = verify(location(values["dataset"]), Verifying.pick(values), Resources.pick(values))
    return Result(summary, exit_code=0 if summary["ok"] else CheckError.exit_code)


@main.command()
@dataset
@flags("What to remove", Collecting)
@runs
def gc(values: dict[str, Any]) -> Result:
    """Remove what killed runs left in a dataset folder."""
    from tokpipe.dataset.gc import collect

    return Result(collect(location(values["dataset"]), Collecting.pick(values)))
