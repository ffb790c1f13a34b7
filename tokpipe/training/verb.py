"""The train verb."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from tokpipe.corpus.listing import Listing, list_corpus
from tokpipe.corpus.rejected import REJECTED, Skipped
from tokpipe.errors import InputError, UsageError
from tokpipe.log import counted, log
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.settings.fields import flag_name
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.hugging_face import FILE
from tokpipe.tokenizer.loading import CONFIG
from tokpipe.training.bpe.vocabulary import Blueprint
from tokpipe.version import __version__

FORMAT, VERSION = "tokpipe-training", 1
RECORD = "training.json"


@dataclass(frozen=True)
class Trained:
    tokenizer: Tokenizer
    summary: dict[str, Any]


@dataclass(frozen=True)
class TrainRun:
    corpus: Corpus
    folder: Location | None
    settings: Training
    resources: Resources
    corpus_may_change: bool = False  # as under a job, whose tokenizer must outlive the corpus it was trained on

    def run(self) -> Trained:
        blueprint = Blueprint(self.settings)  # what cannot be is refused before any work
        listing = list_corpus(self.corpus)
        if self.folder is None:
            return self._outcome(*self._train(blueprint, listing, None, Skipped()), trained=True)
        output = Output(self.folder)
        output.adopt(RECORD, f'"{FORMAT}"'.encode(), [RECORD, CONFIG, FILE])
        output.refuse_foreign([RECORD, CONFIG, FILE])
        if kept := self.kept(listing):
            return kept
        with output.working():
            if kept := self.kept(listing):  # another run may have ended since the first look
                return kept
            skipped = Skipped()
            tokenizer, record = self._train(blueprint, listing, output.scratch, skipped)
            output.remove([REJECTED])
            # tokenizer.json comes last: it is what makes the folder look finished.
            output.write(
                {**skipped.files(), RECORD: json.dumps(record, indent=1).encode() + b"\n", **tokenizer._files()}
            )
        log.info("Tokenizer: %s entries at %s", f"{tokenizer.vocab_size:,}", self.folder)
        return self._outcome(tokenizer, record, trained=True)

    def kept(self, listing: Listing) -> Trained | None:
        """The tokenizer already in the folder. Replacing it changes every id, so that happens only on request."""
        if self.folder is None or self.settings.retrain or not (self.folder / FILE).exists():
            return None
        remedy = "It is unchanged. Choose another output folder, or give --retrain to replace it and all its ids."
        try:
            record = json.loads((self.folder / RECORD).read_bytes())
            old, fingerprint, trained_on = dict(record["settings"]), record["fingerprint"], record["corpus"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise UsageError(f"{self.folder} holds a tokenizer with no valid {RECORD}. {remedy}") from None
        differences = [
            f"{flag_name(name)} was {old.get(name)!r} and is {value!r}"
            for name, value in self._recipe().items()
            if old.get(name) != value
        ]
        if differences:
            raise UsageError(f"{self.folder} was trained with other settings: {'; '.join(differences)}. {remedy}")
        tokenizer = Tokenizer.load(str(self.folder))
        if tokenizer.fingerprint != fingerprint:
            raise InputError(f"{self.folder / FILE} is not the tokenizer that its {RECORD} describes. {remedy}")
        changed = trained_on != _identify(listing)
        if changed and not self.corpus_may_change:
            raise UsageError(f"{self.folder} was trained on other input files. {remedy}")
        since = ", though the corpus has changed since" if changed else ""
        log.info("Tokenizer: keeping the one at %s%s. --retrain would replace it.", self.folder, since)
        return self._outcome(tokenizer, record, trained=False)

    def _recipe(self) -> dict[str, Any]:
        own = {name: getattr(self.settings, name) for name in Training.names() if name != "retrain"}
        # Files count by what they hold, or by their names and sizes: the folders may move.
        own |= {
            "word": self.settings.domain_words(),
            "word_list": None,
            "parity": own["parity"] and _identify(list_corpus(Corpus(own["parity"]), quiet=True)),
        }
        own["extend"] = own["extend"] and Tokenizer.load(own["extend"], split=self.settings.split).fingerprint
        return dict(json.loads(json.dumps(own | self.corpus.recipe())))

    def _train(
        self, blueprint: Blueprint, listing: Listing, scratch: Location | None, skipped: Skipped
    ) -> tuple[Tokenizer, dict[str, Any]]:
        # These load Numba, which a run that keeps its tokenizer does not need.
        from tokpipe.training.bpe.learning import learn
        from tokpipe.training.sampling.sample import Sampler

        name = (self.folder.absolute().name if self.folder else "") or "tokenizer"
        sampler = Sampler(listing, self.corpus, self.settings, self.resources, scratch, skipped)
        tokenizer, account = learn(blueprint, sampler, name)
        if tokenizer.vocab_size < self.settings.vocab_size:
            log.warning(
                "The sample ran out of pairs after %s, so there are %s entries, not %s. More text%s would fill them.",
                counted(len(account["merge_counts"]), "merge"),
                f"{tokenizer.vocab_size:,}",
                f"{self.settings.vocab_size:,}",
                " or a lower --min-count" * (self.settings.min_count > 1),
            )
        if tokenizer.eos_id is None:
            log.warning("None of the special tokens is a known EOS, so encoding will need --eos.")
        return tokenizer, {
            "format": FORMAT,
            "format_version": VERSION,
            "tokpipe": __version__,
            "fingerprint": tokenizer.fingerprint,
            "vocab_size": tokenizer.vocab_size,
            "settings": self._recipe(),
            "corpus": _identify(listing),
            **account,
        }

    def _outcome(self, tokenizer: Tokenizer, record: dict[str, Any], trained: bool) -> Trained:
        sample = {name: value for name, value in record["sample"].items() if name != "languages"}
        about = {"vocab_size": tokenizer.vocab_size, "merges": len(record["merge_counts"]), "trained": trained}
        about |= {name: record[name] for name in ("held_out", "memory")}
        folder = None if self.folder is None else str(self.folder)
        return Trained(tokenizer, {"output": folder, **about, "fingerprint": tokenizer.fingerprint, "sample": sample})


def _identify(listing: Listing) -> dict[str, Any]:
    names_and_sizes = json.dumps([(source.name, source.size) for source in listing.sources])
    digest = hashlib.sha256(names_and_sizes.encode()).hexdigest()
    return {"files": len(listing.sources), "stored_bytes": listing.size, "listing_hash": digest}
