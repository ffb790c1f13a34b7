"""The encode verb: plan, encode what is missing, then publish."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from tokpipe.audit.display import FILES as REPORT_FILES
from tokpipe.corpus.listing import Listing, check_unchanged, list_corpus
from tokpipe.corpus.rejected import REJECTED, rejected_lines
from tokpipe.dataset.journal import Journal
from tokpipe.dataset.manifest import FORMAT, MANIFEST, REPORT, SHARDS, TOKENIZER, Manifest
from tokpipe.encoding.parts import as_listed, share_of
from tokpipe.encoding.resume import Plan, make_plan, reader_of
from tokpipe.errors import InputChangedError, UsageError
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus, Encoding, Resources, WordCounting
from tokpipe.settings.auditing import Auditing
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output, sync
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.loading import SAVED
from tokpipe.tokenizer.tokenizer import same_content

ROUNDS = 3  # of planning again, when input changes while it is read
_REPORT = [f"{REPORT}/{name}" for name in REPORT_FILES]
_TOKENIZER = [f"{TOKENIZER}/{name}" for name in SAVED]
_OWN = [MANIFEST, REJECTED, *_TOKENIZER, *_REPORT]


@dataclass(frozen=True)
class Encoded:
    summary: dict[str, Any]
    report: dict[str, Any] | None = None


@dataclass(frozen=True)
class EncodeRun:
    corpus: Corpus
    tokenizer: Tokenizer
    folder: Location
    settings: Encoding
    counting: WordCounting
    resources: Resources

    def run(self) -> Encoded:
        self.tokenizer._introduce()
        wanted, journal = self._recipe(), Journal(Output(self.folder))
        output = journal.output
        listing = list_corpus(self.corpus)
        if "export.json" in output.claimed():
            raise UsageError(f"{self.folder} holds an export. Give the dataset a folder of its own.")
        output.adopt(MANIFEST, f'"{FORMAT}"'.encode(), _OWN)
        # The tokenizer may have been trained into the dataset's own folder.
        output.refuse_foreign(name for name in _OWN if name not in self._tokenizer_in_place())
        if self.settings.dry_run:
            return self._dry_run(self._plan(journal, wanted, listing))
        if self.settings.part:
            with output.locked(shared=True):
                return self._run_part(journal, wanted, listing, *self.settings.part)
        with output.working():
            return self._run_rounds(journal, wanted, listing)

    def _run_part(self, journal: Journal, wanted: Manifest, listing: Listing, index: int, count: int) -> Encoded:
        """The first part to come makes the plan. It then stands until a run without --part."""
        with journal.output.taking_turns():
            plan = journal.stored_plan()
            if plan is None or plan.recipe != wanted.recipe:
                made = self._plan(journal, wanted, listing)
                plan = made.manifest
                if not made.is_published:
                    journal.output.claim([MANIFEST])
                    journal.begin(plan)
        own, prefix, written = (
            as_listed(share_of(plan, index, count), plan, listing, reader_of(self.corpus)),
            f"part-{index}-of-{count}-",
            0,
        )
        for pattern in ("[0-9]*", f"{prefix}*"):  # a whole run's, and this part's
            journal.read_receipts(own, pattern)
        share = replace(plan, units=own)
        if not all(part.is_done for part in own):
            from tokpipe.encoding.worker import encode_missing

            written = encode_missing(share, journal, self.corpus, self.tokenizer, self.resources, prefix)
        log.info(
            "Part %s/%s is done: %s written now. Run without --part to finish.", index, count, counted(written, "shard")
        )
        about = {"output": str(self.folder), "part": [index, count], "shards_written": written}
        return Encoded({**about, **share.totals(), "records": share.books().summary()})

    def _run_rounds(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        for _ in range(ROUNDS - 1):
            try:
                return self._run_once(journal, wanted, listing)
            except InputChangedError as error:
                log.warning("%s Planning again.", str(error).rpartition(" Run")[0])
                listing = list_corpus(self.corpus)
        return self._run_once(journal, wanted, listing)

    def _run_once(self, journal: Journal, wanted: Manifest, listing: Listing) -> Encoded:
        plan = self._plan(journal, wanted, listing)
        manifest, written = plan.manifest, 0
        if not plan.is_published:
            journal.output.claim([MANIFEST])  # which tells a listing that the shards are no input
            journal.begin(manifest)
        if not all(part.is_done for part in manifest.parts):
            from tokpipe.encoding.worker import encode_missing  # a run with nothing to do ends before Numba loads

            written = encode_missing(manifest, journal, self.corpus, self.tokenizer, self.resources)
            check_unchanged(listing, self.corpus)
        books = manifest.books()
        books.rejections = next(filter(None, map(journal.rejections, manifest.blocks())), [])
        books.close(self.corpus)
        report = self._publish(journal, plan)
        totals = manifest.totals()
        log.info(
            "Dataset: %s, %s in %s (%s) at %s",
            counted(totals["documents"], "document"),
            counted(totals["tokens"], "token"),
            counted(totals["shards"], "shard"),
            f"{written:,} written now" if written else "up to date",
            self.folder,
        )
        log.info(
            "Records: {read:,} read = {written:,} written + {empty:,} empty + {rejected:,} rejected".format(
                **books.summary()
            )
        )
        about = {"output": str(self.folder), "dtype": self.tokenizer.dtype.name, "shards_written": written}
        about["engine"] = self.tokenizer.engine
        return Encoded({**about, **totals, "records": books.summary()}, report)

    def _recipe(self) -> Manifest:
        tokenizer, settings = self.tokenizer, self.settings
        if settings.eos is None and tokenizer.eos_id is None:
            named = f" (it lacks {tokenizer._eos!r}, which its configuration names)" * bool(tokenizer._eos)
            raise UsageError(
                f"No EOS token can be identified in {tokenizer.name}{named}. Give --eos TOKEN, or --eos none."
            )
        if settings.bos is None and tokenizer._bos:
            log.warning(
                "%s is meant to start each text with %s, and this run adds no BOS. Give --bos with it, or --bos none.",
                tokenizer.name,
                tokenizer._bos,
            )
        recipe = {
            "tokenizer": tokenizer.fingerprint,
            "eos_id": tokenizer.eos_id if settings.eos is None else self._token("eos", settings.eos),
            "bos_id": None if settings.bos is None else self._token("bos", settings.bos),
            "allow_special": settings.allow_special,
            "shard_size": settings.shard_size,
            **self.corpus.recipe(),
        }
        about = {name: getattr(tokenizer, name) for name in ("name", "fingerprint", "vocab_size")}
        return Manifest(recipe, about | {"dtype": tokenizer.dtype.name}, "", [], [], 0)

    def _token(self, flag: str, token: str) -> int | None:
        if token == "none":
            return None
        number = self.tokenizer.token_id(token)
        if number is None:
            special = some([repr(name) for name in self.tokenizer._definition.special]) or "none"
            raise UsageError(
                f"--{flag} {token!r} is not a token of {self.tokenizer.name}. Its special tokens: {special}."
            )
        return number

    def _plan(self, journal: Journal, wanted: Manifest, listing: Listing) -> Plan:
        plan = make_plan(journal, wanted, listing, self.corpus, self.settings.overwrite, self.resources)
        for reason, names in plan.reasons.items():
            log.info("%s %s: %s", counted(len(names), "file"), reason, some(names, 20 if self.settings.dry_run else 3))
        return plan

    def _dry_run(self, plan: Plan) -> Encoded:
        todo = [part.unit for part in plan.manifest.parts if not part.is_done]
        files, kept = len({span.source.name for unit in todo for span in unit.spans}), len(plan.manifest.shards())
        if plan.is_published:
            log.info("Dry run: %s is up to date.", self.folder)
        else:
            log.info("Dry run: would encode %s and keep %s.", counted(files, "file"), counted(kept, "shard"))
        counts = {"files_to_encode": files, "bytes_to_read": sum(unit.size for unit in todo), "shards_kept": kept}
        return Encoded({"output": str(self.folder), "dry_run": True, **counts, "reasons": plan.reasons})

    def _tokenizer_in_place(self) -> list[str]:
        files = {f"{TOKENIZER}/{name}": content for name, content in self.tokenizer._files().items()}
        return [name for name, content in files.items() if same_content(self.folder / name, content)]

    def _publish(self, journal: Journal, plan: Plan) -> dict[str, Any] | None:
        """Write whatever is not current, the manifest last."""
        manifest, output = plan.manifest, journal.output
        files: dict[str, Any] = {f"{TOKENIZER}/{name}": content for name, content in self.tokenizer._files().items()}
        stale = set(_TOKENIZER) - files.keys()
        for name in self._tokenizer_in_place():
            del files[name]
        rejected = manifest.books().rejected
        if rejected:

            def lines() -> Iterator[bytes]:
                rejections = (one for shard in manifest.blocks() for one in journal.rejections(shard))
                return rejected_lines(rejections, manifest.span_lines())

            path = self.folder / REJECTED
            if not (plan.is_published and path.exists() and path.stat().st_size == sum(map(len, lines()))):
                files[REJECTED] = lines()
        report = self._current_report(manifest)
        wanted = asdict(self.counting).items()
        if self.settings.report and (report is None or not wanted <= report["made_from"]["settings"].items()):
            from tokpipe.audit.files import report_files
            from tokpipe.audit.verb import audit_dataset

            settings, workers = Auditing(**dict(wanted)), self.resources
            made = audit_dataset(self.folder, manifest, [self.tokenizer], settings, workers, self.corpus)
            report = made.report
            files |= {f"{REPORT}/{name}": content for name, content in report_files(made).items()}
        if not plan.is_published:
            sync(self.folder / SHARDS)
            files[MANIFEST] = manifest.to_json()
        if files:
            output.write(files)
        output.remove([*stale, *([] if report else _REPORT), *([] if rejected else [REJECTED])])
        journal.end(manifest)
        if self.settings.report:
            log.info("Report: %s", self.folder / REPORT / "report.html")
        return report if self.settings.report else None

    def _current_report(self, manifest: Manifest) -> dict[str, Any] | None:
        try:
            report: dict[str, Any] = json.loads((self.folder / REPORT / "report.json").read_bytes())
            current = report["made_from"]["dataset"] == manifest.content_digest()
            current &= report["records"] == manifest.books().summary()
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return report if current and all((self.folder / name).exists() for name in _REPORT) else None
