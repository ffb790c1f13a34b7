"""The report verb."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from tokpipe.audit.rendering.display import FILES, FORMAT, JSON, PAGE
from tokpipe.audit.rendering.files import report_files
from tokpipe.audit.report import Audit, audit
from tokpipe.audit.sources import CorpusSource, DatasetSource
from tokpipe.audit.subjects import make_subjects
from tokpipe.audit.thresholds import Judge
from tokpipe.corpus.listing import list_corpus
from tokpipe.corpus.plan import Span, pack_units, plan_units
from tokpipe.corpus.rejected import REJECTED
from tokpipe.corpus.scan import Block
from tokpipe.dataset.folder import REPORT
from tokpipe.dataset.manifest import Manifest, load_sound_manifest
from tokpipe.dataset.stored_tokenizer import dataset_tokenizer
from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Resources, WordCounting
from tokpipe.settings.auditing import BY_LINE, Auditing, Thresholds
from tokpipe.settings.sizes import MB
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner
from tokpipe.storage.stores import NO_VERSION
from tokpipe.tokenizer import Tokenizer, engine_of, log_tokenizer
from tokpipe.version import __version__

BLOCK_SIZE = 16 * MB


@dataclass(frozen=True)
class ReportRun:
    tokenizers: Sequence[Tokenizer]
    folder: Location | None
    settings: Auditing
    thresholds: Thresholds
    resources: Resources

    def on_corpus(self, corpus: Corpus) -> dict[str, Any]:
        judge, corpus = self._judge(self.tokenizers), self._for_alignment(corpus)
        for tokenizer in self.tokenizers:
            log_tokenizer(tokenizer)
        listing = list_corpus(corpus)
        made_from = [
            [source[:1] + source[2:] for source in listing.sources],
            [listing.root, __version__, asdict(corpus) | {"paths": None}, asdict(self.settings)],
            [(tokenizer.name, tokenizer.fingerprint) for tokenizer in self.tokenizers],
            [asdict(self.thresholds), judge.earlier],
        ]
        with _writing(self.folder) as output:
            if output and all(one.mtime != NO_VERSION for one in listing.sources) and output.stamp_matches(made_from):
                log.info("Report: %s (up to date)", output.root / PAGE)
                return dict(json.loads((output.root / JSON).read_bytes()))
            if self.settings.reference:  # a later part of a file would not know its line numbers
                units = pack_units(map(Span.whole, listing.sources), BLOCK_SIZE)
            else:
                units = plan_units(listing.sources, corpus, BLOCK_SIZE)
            scratch = output.scratch if output else None
            source = CorpusSource(corpus, units, BLOCK_SIZE, scratch, self.resources)
            made = audit(make_subjects(self.tokenizers, self.settings.baselines), self.settings, source, source)
            made.report.update(records=source.books.summary(), breaches=judge.breaches(made.report))
            if output:
                output.remove([REJECTED])
                output.write(source.skipped.rejected_file())
                _save(made, output)
                output.write_stamp(made_from, [*FILES, *source.skipped.rejected_file()])
        return made.report

    def on_dataset(self, dataset: Location) -> dict[str, Any]:
        manifest = load_sound_manifest(dataset)
        if self.settings.aligned_by not in (None, BY_LINE, "id", manifest.recipe["id_field"]):
            raise UsageError(f"A dataset keeps no field {self.settings.align!r}. Give --align id, or use the corpus.")
        inside = self.folder is not None and self.folder.resolve() == (dataset / REPORT).resolve()
        prefix = f"{REPORT}/" if inside else ""  # the dataset's own report is under the dataset's lock
        with _writing(dataset if inside else self.folder, prefix) as output:
            own = dataset_tokenizer(dataset, manifest)
            tokenizers = [own, *(other for other in self.tokenizers if other.fingerprint != own.fingerprint)]
            for tokenizer in tokenizers:
                log_tokenizer(tokenizer)
            judge = self._judge(tokenizers)
            made = audit_dataset(dataset, manifest, tokenizers, self.settings, self.resources)
            made.report["breaches"] = judge.breaches(made.report)
            if output:
                _save(made, output, prefix)
        return made.report

    def _judge(self, tokenizers: Sequence[Tokenizer]) -> Judge:
        names = [subject.name for subject in make_subjects(tokenizers, self.settings.baselines) if subject.tokenizer]
        return Judge(self.thresholds, self.settings, self.folder, names)

    def _for_alignment(self, corpus: Corpus) -> Corpus:
        if self.settings.aligned_by != BY_LINE:
            return replace(corpus, id_field=self.settings.aligned_by or corpus.id_field)
        labelled = corpus.lang or corpus.lang_field or corpus.lang_from_path
        unit = "line" if corpus.text_unit == "file" and not corpus.separator else corpus.text_unit
        return replace(corpus, text_unit=unit, lang_from_path=corpus.lang_from_path if labelled else "stem")


def audit_dataset(
    folder: Location,
    manifest: Manifest,
    tokenizers: Sequence[Tokenizer],
    settings: Auditing,
    workers: Resources,
    corpus: Corpus | None = None,
) -> Audit:
    """The dataset's own tokenizer comes first. `corpus` is its source, if that is at hand."""
    own, subjects = tokenizers[0], make_subjects(tokenizers, settings.baselines)
    shards = DatasetSource(folder, manifest, own, workers)
    # Byte-level BPE gives back all or nearly all of its text, and from far less reading. BERT, say, does not.
    if corpus and not engine_of(own).keeps_most_text:
        units, blocks = (
            [part.unit for part in manifest.units],
            [Block(one.unit, one.block) for one in manifest.blocks()],
        )
        source = CorpusSource(corpus, units, manifest.recipe["shard_size"], Output(folder).scratch, workers, blocks)
        made = audit(subjects, settings, shards, source)
    else:
        made = audit(subjects, settings, shards, shards)
        if any(row["round_trip"] != 1 for row in made.report["rows"] if row["tokenizer"] == subjects[0].name):
            made.report["notes"].append(
                f"The text was decoded from the ids, and {own.name} has changed some of it. "
                "A report on the corpus itself measures the source."
            )
    made_from = {"dataset": manifest.content_digest(), "settings": json.loads(json.dumps(asdict(settings)))}
    made.report.update(records=manifest.books().summary(), made_from=made_from)
    return made


def summarize(report: dict[str, Any], folder: object) -> dict[str, Any]:
    about = {"output": folder and str(folder), "languages": len({row["lang"] for row in report["rows"]})}
    return about | {key: report[key] for key in ("totals", "records", "breaches")}


@contextlib.contextmanager
def _writing(folder: Location | None, prefix: str = "") -> Iterator[Output | None]:
    if folder is None:
        yield None
        return
    output = Output(folder, Owner.DATASET if prefix else Owner.REPORT)
    output.adopt(prefix + JSON, FORMAT, [prefix + name for name in FILES])
    output.refuse_foreign(prefix + name for name in FILES)
    with output.locked():
        yield output


def _save(made: Audit, output: Output, prefix: str = "") -> None:
    output.write({prefix + name: content for name, content in report_files(made).items()})
    log.info("Report: %s", output.root / (prefix + PAGE))


def make_dataset_report(
    folder: Location,
    manifest: Manifest,
    tokenizer: Tokenizer,
    corpus: Corpus,
    counting: WordCounting,
    resources: Resources,
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the report on a dataset that was just encoded from `corpus`, and its files by name. Write nothing."""
    made = audit_dataset(folder, manifest, [tokenizer], Auditing(**asdict(counting)), resources, corpus)
    return made.report, report_files(made)
