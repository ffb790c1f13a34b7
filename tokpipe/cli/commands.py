"""The commands. Each takes the values of its arguments and flags, calls its verb, and says how to print the result."""

import functools
import os
import sys
from types import ModuleType
from typing import Any

import click

from tokpipe import verbs
from tokpipe.cli.options import HeadedCommand, flags
from tokpipe.cli.runner import Result, as_process, print_failure
from tokpipe.errors import CheckError, UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Encoding, Resources, Training
from tokpipe.settings.access import redact
from tokpipe.settings.auditing import Auditing
from tokpipe.settings.counting import Counting
from tokpipe.settings.datasets import Collecting, Verifying
from tokpipe.settings.entries import VocabPaths, optional_corpus
from tokpipe.settings.exporting import LANG_COLUMN, Exporting, Tracing
from tokpipe.settings.pruning import Pruning
from tokpipe.settings.running import Destination, JobOverrides
from tokpipe.settings.tokenizers import (
    Converting,
    MergeListing,
    RankSplit,
    TokenizerChoice,
    TokenizerChoices,
)
from tokpipe.version import __version__

input_arguments = click.argument("paths", metavar="INPUT...", nargs=-1)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="tokpipe")
def main() -> None:
    """Turn a text corpus into a tokenizer, Parquet token shards and a per-language report.

    Running encode or a job again resumes it. Exit codes: 0 done, 1 a bug, 2 wrong usage or settings, 3 bad input
    data, 4 a failed check, 75 try again.
    """


class _Command(HeadedCommand):
    """A command that keeps credentials out of click's own errors, and gives those a summary line under --json."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        as_json = "--json" in args  # looked for first, as click empties the list
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            message = redact(error.format_message())
            if as_json:
                print_failure(message, error.exit_code)
            raise click.UsageError(message, ctx) from None


main.command_class = _Command


def _views() -> ModuleType:
    """Return the module that prints tables. It is slow to load, and a run under --json prints none."""
    from tokpipe.cli import views

    return views


def _print_report(report: dict[str, Any] | None) -> None:
    if report:
        from tokpipe.cli.reports import print_report

        print_report(report)


def _print_first_example(example: dict[str, Any] | None) -> None:
    if example:
        from tokpipe.cli.trained import print_first_example

        print_first_example(example)


def _print_held_out(training: verbs.Summary) -> None:
    if training["held_out"]:
        _views().print_held_out(training["held_out"])


def _print_counts(summary: verbs.Summary) -> None:
    from tokpipe.cli.counts import print_counts  # apart from the other views, which import the audit

    print_counts(summary)


def _print_inventory(summary: verbs.Summary) -> None:
    from tokpipe.cli.entries import print_inventory

    print_inventory(summary)


def _log_breaches(breaches: list[str]) -> int:
    """Log each limit that a report passes, and return the exit code."""
    for message in breaches:
        log.error("%s", message)
    return CheckError.exit_code if breaches else 0


@main.command()
@click.argument("job", metavar="JOB.toml")
@flags(JobOverrides, Resources)
@as_process
def run(values: dict[str, Any]) -> Result:
    """Run the steps of a job file.

    Those may be train, prune, count, encode, report, vocab and export. A second run keeps what is up to date.
    """
    from tokpipe.job import load_job, run_job  # which no other command needs

    outcome = run_job(load_job(values["job"]), values)

    def print_tables() -> None:
        for step in ("train", "prune"):
            if outcome.summary.get(step, {}).get("trained"):
                _print_held_out(outcome.summary[step])
        for name, counts in outcome.counts.items():
            if name:
                print(f"\nCorpus {name}")
            _print_counts(counts)
        _print_report(outcome.report)
        if "vocab" in outcome.summary:
            print()
            _print_inventory(outcome.summary["vocab"])
        for example in outcome.first_examples:
            _print_first_example(example)

    return Result(outcome.summary, print_tables, _log_breaches(outcome.breaches))


@main.command()
@input_arguments
@flags(Destination, heading=Training.heading)
@flags(*verbs.TRAIN_SETTINGS, Corpus, Resources)
@as_process
def train(values: dict[str, Any]) -> Result:
    """Sample a corpus and learn a BPE, Unigram or WordPiece tokenizer.

    INPUT is a file, a folder, a glob, or - for stdin. The default --model is byte-level BPE.
    """
    summary = verbs.train(Corpus.pick(values), values["output"], values).summary
    return Result(summary, lambda: _print_held_out(summary))


@main.command()
@click.argument("tokenizer")
@input_arguments
@flags(Destination, heading=Pruning.heading)
@flags(*verbs.PRUNE_SETTINGS, RankSplit, Corpus, Resources)
@as_process
def prune(values: dict[str, Any]) -> Result:
    """Shrink a tokenizer to the entries that serve a corpus best.

    INPUT is a file, a folder, a glob, or - for stdin. The ids change, and id_map.json gives the old one of each.
    """
    summary = verbs.prune(values["tokenizer"], Corpus.pick(values), values["output"], values).summary
    return Result(summary, lambda: _print_held_out(summary))


@main.command()
@input_arguments
@flags(TokenizerChoices, heading=Counting.heading, required=["tokenizers"])
@flags(*verbs.COUNT_SETTINGS, Corpus, Resources)
@as_process
def count(values: dict[str, Any]) -> Result:
    """Count a corpus's documents, bytes and tokens, and write nothing.

    INPUT is a file, a folder, a glob, or - for stdin. The totals are those that encode would give.
    """
    summary = verbs.count(Corpus.pick(values), values["tokenizers"], values)
    return Result(summary, lambda: _print_counts(summary))


@main.command()
@input_arguments
@flags(TokenizerChoice, Destination, heading=Encoding.heading, required=["tokenizer", "output"])
@flags(*verbs.ENCODE_SETTINGS, Corpus, Resources)
@as_process
def encode(values: dict[str, Any]) -> Result:
    """Encode a corpus into Parquet shards, with a report.

    INPUT is a file, a folder, a glob, or - for stdin. A second run encodes only what is new, changed or unfinished.
    """
    encoded = verbs.encode(Corpus.pick(values), values["tokenizer"], values["output"], values)

    def print_tables() -> None:
        _print_report(encoded.report)
        _print_first_example(encoded.first_example)

    return Result(encoded.summary, print_tables)


@main.command()
@input_arguments
@flags(TokenizerChoices, Destination, heading=Auditing.heading, required=[])
@flags(*verbs.REPORT_SETTINGS, Corpus, Resources)
@as_process
def report(values: dict[str, Any]) -> Result:
    """Measure and rank tokenizers by what each language costs.

    INPUT is a corpus, measured under each -t, or datasets, measured under their own tokenizers and any -t.
    Without -o the report is only printed; but that of one dataset alone goes to its own report folder, unless
    --only-lang is given.
    """
    tokenizers = values.get("tokenizers", ())
    output = values.get("output")
    if output is None and len(values.get("paths", ())) == 1 and not tokenizers and "only_lang" not in values:
        from tokpipe.cli.report_folder import own_report_folder

        output = own_report_folder(values["paths"][0])
    reported = verbs.report(Corpus.pick(values), tokenizers, output, values)
    return Result(reported.summary, lambda: _print_report(reported.report), _log_breaches(reported.breaches))


@main.command()
@click.argument("dataset", nargs=-1, required=True)
@flags(Destination, heading=Exporting.heading)
@flags(*verbs.EXPORT_SETTINGS, Resources)
@as_process
def export(values: dict[str, Any]) -> Result:
    """Filter and mix datasets, and write them in a trainer's format."""
    summary = verbs.export(values["dataset"], values["output"], values)
    return Result(summary, lambda: _views().print_mix(summary, values.get("by", LANG_COLUMN)))


@main.command()
@click.argument("dataset")
@flags(Tracing)
@as_process
def trace(values: dict[str, Any]) -> Result:
    """Find a document's source file, record and text.

    DATASET may also be an export, where the offset counts through the training files, or one of an export's files.
    """
    summary = verbs.trace(values["dataset"], values)
    return Result(summary, lambda: _views().print_traced(summary["matches"]))


@main.command()
@click.argument("text")
@flags(TokenizerChoices, *verbs.SHOW_SETTINGS, required=["tokenizers"])
@functools.partial(as_process, uses_arrow=False)
def show(values: dict[str, Any]) -> Result:
    """Print a text's tokens and ids, in colour.

    With - for TEXT, it is read from stdin. With --chat, or with a pair's fields, it is one record in JSON, and the
    colour shows what is trained on. With several -t, the tokenizers stand under one another, with their counts.
    """
    tokenizers = values["tokenizers"]
    summary = verbs.show(tokenizers, _text_to_show(values["text"]), values, as_list=len(tokenizers) > 1)
    return Result(summary, lambda: _print_tokens(summary))


def _print_tokens(summary: dict[str, Any]) -> None:
    from tokpipe.cli import tokens  # apart from the other views, whose tables are slow to import

    if "tokenizers" in summary:
        tokens.print_each(summary["tokenizers"])
    else:
        tokens.print_tokens(summary)


def _text_to_show(argument: str) -> str:
    is_piped = argument == "-" and not sys.stdin.isatty()
    content = sys.stdin.buffer.read() if is_piped else os.fsencode(argument)
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise UsageError(f"Byte {error.start + 1} of the text is not valid UTF-8. Convert the text first.") from None


@main.command()
@click.argument("tokenizer")
@flags(VocabPaths, *verbs.VOCAB_SETTINGS, RankSplit, Corpus, Resources)
@as_process
def vocab(values: dict[str, Any]) -> Result:
    """Say what is in a vocabulary, or search it.

    With --corpus, also which entries are rare or never used. With --against, also what two vocabularies share, and
    whether ids have moved.
    """
    paths = VocabPaths.pick(values)
    corpus = optional_corpus(paths.corpus or (), values)
    summary = verbs.vocab(values["tokenizer"], paths.against, corpus, paths.output, values).summary
    return Result(summary, lambda: _print_inventory(summary))


@main.command()
@click.argument("tokenizer")
@flags(MergeListing, RankSplit)
@as_process
def merges(values: dict[str, Any]) -> Result:
    """List a tokenizer's merges.

    Each has its count, and the tokens that it saved in training.
    """
    summary = verbs.merges(values["tokenizer"], values)
    return Result(summary, lambda: _views().print_merges(summary["merges"]))


@main.command()
@click.argument("tokenizer")
@flags(Converting)
@as_process
def convert(values: dict[str, Any]) -> Result:
    """Convert between tokenizer.json and .tiktoken.

    It checks that the ids agree before it writes, and refuses what the target cannot express.
    """
    return Result(verbs.convert(values["tokenizer"], values))


@main.command()
@click.argument("dataset")
@as_process
def info(values: dict[str, Any]) -> Result:
    """Say what a dataset or an export holds and how it was made."""
    summary = verbs.info(values["dataset"])
    return Result(summary, lambda: _views().print_info(summary))


@main.command()
@click.argument("dataset")
@flags(Verifying, Resources)
@as_process
def verify(values: dict[str, Any]) -> Result:
    """Check a dataset or an export.

    It checks the hashes, totals, ids, BOS and EOS, and exits 4 if anything is wrong. It marks each bad shard of a
    dataset, so that the next encode run repairs it.
    """
    summary = verbs.verify(values["dataset"], values)
    return Result(summary, exit_code=0 if summary["ok"] else CheckError.exit_code)


@main.command()
@click.argument("dataset")
@flags(Collecting)
@as_process
def gc(values: dict[str, Any]) -> Result:
    """Remove what killed runs left in a dataset folder."""
    return Result(verbs.gc(values["dataset"], values))
