"""The train verb: keep the tokenizer that a folder has, or train one and write it there."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tokpipe.corpus.listing import Listing
from tokpipe.corpus.listing_log import list_each
from tokpipe.corpus.rejected import ScanLog, rejected_file
from tokpipe.errors import InputError, UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.settings.access import plain_text
from tokpipe.settings.corpus import UNNAMED, Corpora, input_rules_of, under_rules
from tokpipe.settings.recipe import Recipe, differences
from tokpipe.storage.json_seals import SEAL, seal_of
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Files, Output
from tokpipe.storage.owners import REJECTED, Owner, metadata_bytes
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.file_names import CONFIG_FILE, ID_MAP_FILE, TOKENIZER_JSON
from tokpipe.tokenizer.saving import portable_files
from tokpipe.tokenizer.training_record import DRAWN_TEXTS
from tokpipe.training.bpe.trainer import BpeTrainer
from tokpipe.training.extension.base import holds, load_base
from tokpipe.training.metadata import (
    BASE,
    FORMAT,
    METADATA_FILE,
    PRUNED_FROM,
    Metadata,
    has_id_map,
    identify_corpora,
    make_metadata,
    read_metadata,
    stored_input_rules,
    training_recipe,
    warn_of_damaged_files,
)
from tokpipe.training.models import choose_trainer
from tokpipe.training.scoring import log_held_out, log_uncompared, log_unscored, score_held_out
from tokpipe.training.trainer import Learned, Trainer
from tokpipe.training.word_list import domain_words

_FILES = (METADATA_FILE, CONFIG_FILE, TOKENIZER_JSON)
_UNNAMED = "tokenizer"
_REMEDY = "It is unchanged. Choose another output folder, or give --retrain to replace it and all its ids."


@dataclass(frozen=True)
class Trained:
    """The tokenizer that a run trained or kept, and the summary that --json prints."""

    tokenizer: Tokenizer
    summary: dict[str, Any]


@dataclass(frozen=True)
class TrainRun:
    """One run of train. Without a folder, nothing is written."""

    corpora: Corpora
    mix: Mapping[str, float]  # the weight of each corpus; or empty, if they count as one
    folder: Location | None
    settings: Training
    resources: Resources
    corpus_may_change: bool = False  # as under a job, whose tokenizer must outlive the corpus it was trained on

    def run(self) -> Trained:
        if self.settings.word_list:
            # The list may be a pipe, which can be read only once.
            with_words = replace(self.settings, word=tuple(domain_words(self.settings)), word_list=None)
            return replace(self, settings=with_words).run()
        trainer = self._make_trainer()  # first, so that impossible settings are refused before any work
        run = self.under_stored_rules()
        if run is not self:
            return run.run()
        listings = list_each(self.corpora)
        if self.folder is None:
            learned, metadata = self._train(trainer, listings, self._new_scan_logs(), output=None)
            return self._result(learned.tokenizer, metadata, trained=True)
        return self._keep_or_train(trainer, listings, Output(self.folder, Owner.TOKENIZER))

    @functools.cached_property
    def _to_extend(self) -> Tokenizer | None:
        return load_base(self.settings.extend, self.settings.split) if self.settings.extend else None

    # PruneRun overrides the next five.

    @property
    def _has_base(self) -> bool:
        """Whether the tokenizer is made from another, and so gets an id_map.json."""
        return bool(self.settings.extend)

    def _make_trainer(self) -> Trainer:
        if self._to_extend:
            return BpeTrainer(self.settings, self._to_extend)
        trainer_class = choose_trainer(self.settings)
        return trainer_class(self.settings)

    def _recipe(self) -> Recipe:
        return training_recipe(self.settings, self.corpora, self.mix, self._to_extend)

    def _refuse_before_writing(self, output: Output) -> None:
        """Refuse what stands in the way of a new tokenizer, though not of keeping the one that is there."""
        if self._has_base:
            output.refuse_foreign([ID_MAP_FILE])
        if self._to_extend and holds(output.root, self._to_extend):
            log.warning(
                "%s holds the base, which is replaced. %s will refer to its ids, so keep a copy for the model.",
                output.root,
                ID_MAP_FILE,
            )

    def _summarize(self, metadata: Metadata) -> dict[str, Any]:
        return choose_trainer(self.settings).summarize(metadata)

    def under_stored_rules(self) -> "TrainRun":
        """Return this run under the input rules of a tokenizer that it may keep, by which that knows its files."""
        if self.folder is None or self.settings.retrain or not (self.folder / TOKENIZER_JSON).exists():
            return self
        input_rules = stored_input_rules(self.folder)
        if input_rules == input_rules_of(self.corpora):
            return self
        return replace(self, corpora={name: under_rules(corpus, input_rules) for name, corpus in self.corpora.items()})

    def kept(self, listings: Mapping[str, Listing]) -> Trained | None:
        """Return the tokenizer that is already in the folder, or None if one is to be trained.

        Replacing a tokenizer changes every id, so one that this run would not have made is an error, unless --retrain
        is given.
        """
        if self.folder is None or self.settings.retrain:
            return None
        if not (self.folder / TOKENIZER_JSON).exists():
            self._refuse_other_ids(self.folder, listings)
            return None
        try:
            metadata = read_metadata(self.folder)
            recipe = dict(metadata["settings"])
            fingerprint = metadata["fingerprint"]
            trained_on = metadata["corpus"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise UsageError(f"{self.folder} holds a tokenizer with no valid {METADATA_FILE}. {_REMEDY}") from None
        self._refuse_other_settings(recipe)
        tokenizer = _load_kept(self.folder)
        if tokenizer.fingerprint != fingerprint:
            raise InputError(
                f"{self.folder / TOKENIZER_JSON} is not the tokenizer that its {METADATA_FILE} describes. {_REMEDY}"
            )
        corpus_changed = trained_on != identify_corpora(listings, self.corpora)
        if corpus_changed and not self.corpus_may_change:
            raise UsageError(f"{self.folder} was trained on other input files. {_REMEDY}")
        caveat = ", though the corpus has changed since" if corpus_changed else ""
        log.info("Tokenizer: keeping the one at %s%s. --retrain would replace it.", self.folder, caveat)
        warn_of_damaged_files(self.folder, metadata)
        if self._has_base and not has_id_map(self.folder):
            log.info("It has no %s. --retrain would write one.", ID_MAP_FILE)
        return self._result(tokenizer, metadata, trained=False)

    def _refuse_other_ids(self, folder: Location, listings: Mapping[str, Listing]) -> None:
        """A job trains a lost tokenizer again only from the same corpus, which gives the same ids."""
        try:
            trained_on = read_metadata(folder)["corpus"]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
            return
        if self.corpus_may_change and trained_on != identify_corpora(listings, self.corpora):
            raise InputError(
                f"{folder / TOKENIZER_JSON} is missing, and the corpus has changed since it was trained. Restore it, "
                "or give --retrain to replace it and all its ids."
            )

    def _refuse_other_settings(self, stored: Recipe) -> None:
        wanted = self._recipe()
        if stored.get(PRUNED_FROM) != wanted.get(PRUNED_FROM):
            raise UsageError(f"{self.folder} holds a tokenizer that was {_origin(stored, wanted)}. {_REMEDY}")
        changed = differences(stored, wanted, Training, Corpus)
        if UNNAMED not in self.corpora:  # how a named corpus is read may change, as its files may
            changed = [difference for difference in changed if difference.name not in Corpus.names()]
        if changed:
            listed = "; ".join(str(difference) for difference in changed)
            raise UsageError(f"{self.folder} was trained with other settings: {listed}. {_REMEDY}")

    def _new_scan_logs(self) -> dict[str, ScanLog]:
        return {name: ScanLog() for name in self.corpora}

    def _keep_or_train(self, trainer: Trainer, listings: Mapping[str, Listing], output: Output) -> Trained:
        output.adopt(METADATA_FILE, FORMAT, [*_FILES, ID_MAP_FILE] if has_id_map(output.root) else _FILES)
        output.refuse_foreign(_FILES)
        if kept := self.kept(listings):
            return kept
        self._refuse_before_writing(output)
        with output.working():
            if kept := self.kept(listings):  # another run may have ended since the first look
                return kept
            scan_logs = self._new_scan_logs()
            learned, metadata = self._train(trainer, listings, scan_logs, output)
            tokenizer = learned.tokenizer
            id_map = {ID_MAP_FILE: [learned.adaptation.id_map_json()]} if learned.adaptation else {}
            metadata[SEAL] = seal_of(metadata, {**rejected_file(scan_logs), **id_map})
            records: Files = {**rejected_file(scan_logs), **id_map, METADATA_FILE: metadata_bytes(metadata)}
            # tokenizer.json comes last: it is what makes the folder look finished.
            output.write({**records, **portable_files(engine_of(tokenizer))}, stale=[REJECTED, ID_MAP_FILE])
        log.info("Tokenizer: %s entries at %s", f"{tokenizer.vocab_size:,}", self.folder)
        return self._result(tokenizer, metadata, trained=True)

    def _train(
        self, trainer: Trainer, listings: Mapping[str, Listing], scan_logs: Mapping[str, ScanLog], output: Output | None
    ) -> tuple[Learned, Metadata]:
        # This loads kernels, which a run that keeps its tokenizer does not need.
        from tokpipe.training.sampling.reads import plan_reads
        from tokpipe.training.sampling.sampler import Sampler

        def check_rejections() -> None:
            """If rejected.jsonl cannot be written, say so before the training and not after it."""
            if output:
                output.refuse_to_change(rejected_file(scan_logs))

        # Now, as the files that it reads may change later.
        recipe = self._recipe()
        sampler = Sampler(
            plan_reads(self.corpora, listings, scan_logs, self.mix, self.settings),
            self.mix,
            self.settings,
            self.resources,
            scratch=output.scratch if output else None,
            after_first_pass=check_rejections,
        )
        learned = trainer.train(sampler, self._tokenizer_name())
        base = learned.adaptation.base if learned.adaptation else None
        scores = score_held_out(sampler.held_out, learned.tokenizer, base)
        if scores and self._to_extend:
            log_held_out(scores)
        if scores or not base:  # or else `_result` says more
            log_unscored(learned.sample["languages"], scores)
        if learned.tokenizer.eos_id is None:
            log.warning("None of the special tokens is a known EOS, so encoding will need --eos.")
        metadata = make_metadata(learned, recipe, listings, self.corpora, scores)
        metadata[DRAWN_TEXTS] = sampler.drawn
        engine_of(learned.tokenizer).training_record = lambda: metadata
        return learned, metadata

    def _tokenizer_name(self) -> str:
        if self.folder is None:
            return _UNNAMED
        return self.folder.absolute().name or _UNNAMED

    def _result(self, tokenizer: Tokenizer, metadata: Metadata, *, trained: bool) -> Trained:
        if BASE in metadata and not metadata["held_out"]:
            log_uncompared()
        summary = {
            "output": None if self.folder is None else plain_text(self.folder),
            "vocab_size": tokenizer.vocab_size,
            **self._summarize(metadata),
            "trained": trained,
            "held_out": metadata["held_out"],
            "memory": metadata["memory"],
            "fingerprint": tokenizer.fingerprint,
            "sample": {key: value for key, value in metadata["sample"].items() if key != "languages"},
        }
        return Trained(tokenizer, summary)


def _load_kept(folder: Location) -> Tokenizer:
    try:
        return Tokenizer.load(str(folder))
    except (InputError, UsageError) as error:
        raise InputError(f"{error} Or give --retrain, which replaces the tokenizer and all its ids.") from None


def _origin(stored: Recipe, wanted: Recipe) -> str:
    """Say how a tokenizer came about, where that is not how this run would make it."""
    if PRUNED_FROM not in stored:
        return "trained, and not pruned"
    if PRUNED_FROM not in wanted:
        return "pruned, and not trained"
    return "pruned from another one, or from one with another configuration"
