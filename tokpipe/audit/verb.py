"""The report verb."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokpipe.audit.display import FILES
from tokpipe.audit.files import report_files
from tokpipe.audit.measure import measure_corpus, measure_dataset
from tokpipe.audit.table import build_report
from tokpipe.corpus.listing import list_corpus
from tokpipe.corpus.rejected import REJECTED, Skipped
from tokpipe.dataset.manifest import REPORT, Manifest, load_manifest
from tokpipe.dataset.reader import dataset_tokenizer
from tokpipe.runtime.limits import worker_count
from tokpipe.runtime.log import log
from tokpipe.runtime.output import Output
from tokpipe.settings import Corpus, Resources, WordCounting
from tokpipe.tokenizer import Tokenizer
from tokpipe.version import __version__


def report_corpus(
    corpus: Corpus, tokenizers: Sequence[Tokenizer], folder: Path | None, settings: WordCounting, resources: Resources
) -> dict[str, Any]:
    for tokenizer in tokenizers:
        tokenizer._introduce()
    listing = list_corpus(corpus)
    made_from = [
        [source[:1] + source[2:] for source in listing.sources],
        [listing.root, __version__, asdict(corpus) | {"paths": None}, asdict(settings)],
        [(tokenizer.name, tokenizer.fingerprint) for tokenizer in tokenizers],
    ]
    with _writing(folder) as output, tempfile.TemporaryDirectory(prefix="tokpipe-") as spare:
        if output and output.has_stamp("report", made_from):
            log.info("Report: %s (up to date)", output.root / "report.html")
            return dict(json.loads((output.root / "report.json").read_bytes()))
        scratch, skipped = output.scratch if output else Path(spare), Skipped()
        workers = worker_count(resources)
        totals, words, books = measure_corpus(listing, corpus, tokenizers, settings, workers, scratch, skipped)
        report = build_report(totals, words, tokenizers, settings) | {"records": books.summary()}
        if output:
            output.remove([REJECTED])
            output.write(skipped.files())
            _save(report, output)
            output.stamp("report", made_from, [*FILES, *skipped.files()])
    return report


def report_dataset(dataset: Path, folder: Path | None, settings: WordCounting, resources: Resources) -> dict[str, Any]:
    manifest = load_manifest(dataset)
    inside = folder is not None and folder.resolve() == (dataset / REPORT).resolve()
    prefix = f"{REPORT}/" if inside else ""  # the dataset's own report is under the dataset's lock
    with _writing(dataset if inside else folder, prefix) as output:
        tokenizer = dataset_tokenizer(dataset, manifest)
        report = describe_dataset(dataset, manifest, tokenizer, settings, worker_count(resources))
        if output:
            _save(report, output, prefix)
    return report


def describe_dataset(
    dataset: Path,
    manifest: Manifest,
    tokenizer: Tokenizer,
    settings: WordCounting,
    workers: int,
    source: Corpus | None = None,
) -> dict[str, Any]:
    # Byte-level BPE gives back all or nearly all of its text, and from far less reading. BERT, say, does not.
    source = None if tokenizer._definition.model else source
    totals, words = measure_dataset(dataset, manifest, tokenizer, settings, workers, source)
    made_from = {"dataset": manifest.content_digest(), "settings": asdict(settings)}
    report = build_report(totals, words, [tokenizer], settings)
    if not source and not tokenizer._is_lossless:
        report["notes"].append(
            "Words were counted in text decoded from the ids, which this tokenizer may have changed. "
            "A report on the corpus itself counts them in the source."
        )
    return report | {"records": manifest.books().summary(), "made_from": made_from}


def summarize(report: dict[str, Any], folder: object) -> dict[str, Any]:
    languages = len({row["lang"] for row in report["rows"]})
    return {
        "output": folder and str(folder),
        "languages": languages,
        **{key: report[key] for key in ("totals", "records")},
    }


@contextlib.contextmanager
def _writing(folder: Path | None, prefix: str = "") -> Iterator[Output | None]:
    if folder is None:
        yield None
        return
    output = Output(folder)
    output.adopt(prefix + "report.json", b'"tokpipe-report"', [prefix + name for name in FILES])
    output.refuse_foreign(prefix + name for name in FILES)
    with output.locked():
        yield output


def _save(report: dict[str, Any], output: Output, prefix: str = "") -> None:
    output.write({prefix + name: content for name, content in report_files(report).items()})
    log.info("Report: %s", output.root / f"{prefix}report.html")
