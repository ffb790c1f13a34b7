"""The encode verb: plan, encode what is missing, then publish."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Listing, check_unchanged
from tokpipe.corpus.listing_log import list_and_log
from tokpipe.dataset.folder import MANIFEST, REPORT, REPORT_PAGE
from tokpipe.dataset.manifest import Manifest
from tokpipe.dataset.state.journal import Journal
from tokpipe.dataset.state.receipts import published_units
from tokpipe.encoding.input_rules import as_the_dataset_reads
from tokpipe.encoding.loss_check import LossCheck, OtherDocumentsError
from tokpipe.encoding.lost_text import warn_of_lost_text
from tokpipe.encoding.parts import Part, share_of
from tokpipe.encoding.plan import Planning, make_plan
from tokpipe.encoding.publish import Report, check_folder, counts_words_as, current_report, publish
from tokpipe.encoding.recipe import wanted_manifest
from tokpipe.encoding.spelled_marks import warn_of_doubled_marks
from tokpipe.errors import InputChangedError, TokpipeError, machine_errors
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus, Encoding, Resources, WordCounting
from tokpipe.settings.access import plain_text
from tokpipe.settings.corpus import FIRST_RULES, under_rules
from tokpipe.settings.exporting import Tracing
from tokpipe.settings.keeping import list_kept
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner
from tokpipe.tokenizer import Tokenizer, engine_of, log_tokenizer

if TYPE_CHECKING:
    from tokpipe.chat.examples import Maker

ATTEMPTS = 3  # to plan and encode, when the input changes while it is read

# Measures the dataset whose shards are in a folder. It returns the report and that report's files, and writes nothing.
MakeReport = Callable[[Location, Manifest, Tokenizer, Corpus, WordCounting, Resources], tuple[Report, dict[str, bytes]]]


@dataclass(frozen=True)
class Encoded:
    """The result of a run."""

    summary: dict[str, Any]
    report: Report | None = None
    first_example: dict[str, Any] | None = None  # as `trace` describes it, if the dataset has a loss mask


@dataclass(frozen=True)
class EncodeRun:
    """One run of encode: a whole one, one part of it, or a dry run."""

    corpus: Corpus
    tokenizer: Tokenizer
    folder: Location
    settings: Encoding
    counting: WordCounting
    resources: Resources
    make_report: MakeReport
    maker: "Maker | None" = None  # that the corpus is read with, if it has conversations or pairs
    prepare_report: Callable[[], None] | None = None  # loads what `make_report` needs, while the workers encode

    def run(self) -> Encoded:
        return self._under_input_rules(EncodeRun._run)

    def check(self) -> Encoded:
        """Raise if the run would be refused, and change nothing. A job does so before its first step."""
        return self._under_input_rules(EncodeRun._check)

    def _under_input_rules(self, step: Callable[["EncodeRun", Journal, Manifest, Listing], Encoded]) -> Encoded:
        """Take a step with the corpus read as the dataset in the folder reads it."""
        log_tokenizer(self.tokenizer)
        wanted = wanted_manifest(self.corpus, self.tokenizer, self.settings, self.maker)
        journal = Journal(Output(self.folder, Owner.DATASET))

        def attempt(corpus: Corpus) -> Encoded:
            under_its_rules = replace(wanted, input_rules=corpus.input_rules)
            listing = list_and_log(corpus)
            check_folder(journal, self.tokenizer, under_its_rules)
            return step(replace(self, corpus=corpus), journal, under_its_rules, listing)

        corpus = as_the_dataset_reads(self.corpus, journal, wanted, overwrite=self.settings.overwrite)
        try:
            return attempt(corpus)
        except OtherDocumentsError:
            if not (corpus.kept_fields or corpus.examples):  # the lost manifest may have been the first release's
                with contextlib.suppress(OtherDocumentsError):
                    return attempt(under_rules(corpus, FIRST_RULES))
            raise

    def _check(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        self._loss_check(self._make_plan(journal, wanted, listing)).refuse_too_much()
        return Encoded({})

    def _run(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        output = journal.output
        if self.settings.dry_run:
            return self._dry_run(journal, wanted, listing)
        if self.settings.part:
            with output.locked(shared=True):
                return self._run_part(journal, wanted, listing, Part(*self.settings.part))
        with output.working():
            return self._run_until_input_holds_still(journal, wanted, listing)

    def _run_until_input_holds_still(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        for _ in range(ATTEMPTS - 1):
            try:
                return self._run_whole(journal, wanted, listing)
            except InputChangedError as error:
                log.warning("%s changed while it was read. Planning again.", error.path)
                listing = list_and_log(self.corpus)
        return self._run_whole(journal, wanted, listing)

    # A whole run, and then its steps in order.

    def _run_whole(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        planning = self._plan(journal, wanted, listing)
        loss_check = self._loss_check(planning)
        loss_check.refuse_too_much()
        _store_plan(journal, planning)
        shards_written = 0
        if not planning.plan.is_done:
            meanwhile = self.prepare_report if self.settings.report else None
            shards_written = self._encode(journal, planning.plan, meanwhile=meanwhile)
            check_unchanged(listing, self.corpus)
        books = self._close_books(journal, planning.plan)
        removed = loss_check.announce()
        report = self._publish(journal, planning)
        summary = self._summarize(planning.plan, books, shards_written) | removed
        if not planning.plan.has_mask:
            return Encoded(summary, report)
        return self._with_examples(Encoded(summary, report), planning.plan)

    def _make_plan(self, journal: Journal, wanted: Manifest, listing: Listing) -> Planning:
        return make_plan(journal, wanted, listing, self.corpus, self.resources, overwrite=self.settings.overwrite)

    def _plan(self, journal: Journal, wanted: Manifest, listing: Listing) -> Planning:
        """Return a plan, having said why each file matters."""
        planning = self._make_plan(journal, wanted, listing)
        most_names = 20 if self.settings.dry_run else 3
        for reason, names in planning.reasons.items():
            log.info("%s %s: %s", counted(len(names), "file"), reason, some(names, most_names))
        return planning

    def _loss_check(self, planning: Planning) -> LossCheck:
        return LossCheck(self.folder, planning, self.corpus, self.settings, self.resources)

    def _encode(
        self, journal: Journal, plan: Manifest, receipt_prefix: str = "", meanwhile: Callable[[], None] | None = None
    ) -> int:
        """Write the shards that a plan lacks, and return their number."""
        from tokpipe.encoding.dispatch import encode_missing  # which a run with nothing to do is spared

        return encode_missing(plan, journal, self.corpus, self.tokenizer, self.resources, receipt_prefix, meanwhile)

    def _close_books(self, journal: Journal, manifest: Manifest) -> Books:
        """Check the counts of all the dataset's records, whichever run read them, and warn of what they show."""
        books = manifest.books()
        for result in manifest.block_results():
            books.rejections = journal.rejections(result)
            if books.rejections:  # the messages need one, as an example
                break
        books.close(self.corpus, manifest.sources())
        warn_of_doubled_marks(books, manifest.recipe, engine_of(self.tokenizer).vocabulary)
        warn_of_lost_text(books, manifest, self.tokenizer.name)
        return books

    def _publish(self, journal: Journal, planning: Planning) -> Report | None:
        """Make the report if one is wanted and none is current, and publish the dataset. Return a wanted report."""
        report = current_report(journal.output, planning.plan)
        report_files: dict[str, bytes] = {}
        publish_with = functools.partial(publish, journal, planning, self.tokenizer, overwrite=self.settings.overwrite)
        if self.settings.report and (report is None or not counts_words_as(report, self.counting)):
            try:
                with machine_errors():
                    report, report_files = self.make_report(
                        self.folder, planning.plan, self.tokenizer, self.corpus, self.counting, self.resources
                    )
            except InputChangedError:
                raise
            except Exception as error:  # whatever it is, trainers need not wait for it to be mended
                publish_with({}, has_report=report is not None)
                _say_that_only_report_failed(error, self.folder)
                raise
        publish_with(report_files, has_report=report is not None)
        if not self.settings.report:
            return None
        log.info("Report: %s", self.folder / REPORT / REPORT_PAGE)
        if report and "scoreboard" not in report:
            log.info("An earlier release made it, without a scoreboard. tokpipe report %s makes it anew.", self.folder)
        return report

    def _summarize(self, manifest: Manifest, books: Books, shards_written: int) -> dict[str, Any]:
        """Log what the dataset now holds, and return that as the run's summary."""
        totals = manifest.totals()
        log.info(
            "Dataset: %s, %s in %s (%s) at %s",
            counted(totals["documents"], "document"),
            counted(totals["tokens"], "token"),
            counted(totals["shards"], "shard"),
            f"{shards_written:,} written now" if shards_written else "up to date",
            self.folder,
        )
        if manifest.kept_types:
            log.info("Kept columns: %s", list_kept(manifest.kept_types))
        log.info(
            f"Records: {books.read:,} read = {books.written:,} written + {books.empty:,} empty + "
            f"{books.rejected:,} rejected"
        )
        return {
            "output": plain_text(self.folder),
            "dtype": self.tokenizer.dtype.name,
            "shards_written": shards_written,
            "engine": self.tokenizer.engine,
            **totals,
            "records": books.summary(),
        }

    def _with_examples(self, encoded: Encoded, manifest: Manifest) -> Encoded:
        """Add the figures of a dataset of examples, and its first one."""
        # These load Arrow's reader of Parquet, which other runs may not need.
        from tokpipe.dataset.example_figures import length_percentiles, trained_figures
        from tokpipe.dataset.reader import Shards

        (first_example,) = Shards(self.folder).trace(Tracing(offset=0), self.tokenizer)
        figures = trained_figures(manifest)
        lengths = length_percentiles(self.folder, manifest)
        log.info(
            "Trained on: %s, %s of all", counted(figures["trained_tokens"], "token"), f"{figures['trained_share']:.1%}"
        )
        log.info("Tokens in an example: %s", ", ".join(f"{name} {length:,}" for name, length in lengths.items()))
        return Encoded(encoded.summary | figures | {"length_percentiles": lengths}, encoded.report, first_example)

    # The other two kinds of run, which publish nothing.

    def _run_part(self, journal: Journal, wanted: Manifest, listing: Listing, part: Part) -> Encoded:
        plan = self._shared_plan(journal, wanted, listing)
        share = share_of(part, plan, journal, listing, self.corpus)
        shards_written = 0
        if not share.is_done:
            shards_written = self._encode(journal, share, part.receipt_prefix)
        written = counted(shards_written, "shard")
        log.info("Part %s/%s is done: %s written now. Run without --part to finish.", part.number, part.of, written)
        summary = {
            "output": plain_text(self.folder),
            "part": [part.number, part.of],
            "shards_written": shards_written,
            **share.totals(),
            "records": share.books().summary(),
        }
        return Encoded(summary)

    def _shared_plan(self, journal: Journal, wanted: Manifest, listing: Listing) -> Manifest:
        """Return the plan that all parts follow. The first to come makes it, and it stands until a whole run."""
        with journal.output.taking_turns():
            stored = journal.stored_plan()
            if stored and stored.is_made_like(wanted) and not published_units(stored, journal.finished()):
                return stored
            planning = self._plan(journal, wanted, listing)
            self._loss_check(planning).refuse_too_much()
            _store_plan(journal, planning)
            return planning.plan

    def _dry_run(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        planning = self._plan(journal, wanted, listing)
        self._loss_check(planning).refuse_too_much()
        waiting = [planned.unit for planned in planning.plan.units if not planned.is_done]
        files = len({span.source.name for unit in waiting for span in unit.spans})
        shards_kept = len(planning.plan.shards())
        if planning.is_published:
            log.info("Dry run: %s is up to date.", self.folder)
        else:
            log.info("Dry run: would encode %s and keep %s.", counted(files, "file"), counted(shards_kept, "shard"))
        summary = {
            "output": plain_text(self.folder),
            "dry_run": True,
            "files_to_encode": files,
            "bytes_to_read": sum(unit.size for unit in waiting),
            "shards_kept": shards_kept,
            "reasons": planning.reasons,
        }
        return Encoded(summary)


def _store_plan(journal: Journal, planning: Planning) -> None:
    """Store a plan so that a later run can resume it, unless the folder's manifest says just the same."""
    if planning.finished and planning.finished.is_from_copy:
        log.warning("%s is missing or damaged, and is rebuilt from its copy.", journal.output.root / MANIFEST)
    if planning.strays:
        log.warning("The record of %s is lost, so that work is redone.", counted(len(planning.strays), "shard"))
    if planning.strays or not planning.resumes:
        journal.forget_lost_runs(planning.strays)
    if planning.is_published:
        return
    journal.output.claim([MANIFEST])  # so that listing a corpus passes over this folder, even while unfinished
    if not planning.finished:
        journal.forget_manifest()
    journal.begin(planning.plan)
    for old, new in planning.renamed:
        journal.duplicate(old, new)


def _say_that_only_report_failed(error: Exception, folder: Location) -> None:
    outcome = f"The dataset at {folder} is finished, but its report failed (--no-report leaves that out)"
    if isinstance(error, TokpipeError):
        error.args = (f"{outcome}: {error}",)
    else:
        error.add_note(f"{outcome}.")
