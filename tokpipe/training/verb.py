"""The train verb."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from tokpipe.corpus.listing import Listing, list_corpus
from tokpipe.corpus.rejected import REJECTED, Skipped
from tokpipe.errors import InputError, UsageError
from tokpipe.runtime.limits import worker_count
from tokpipe.runtime.locations import (
    Location,
)
from tokpipe.runtime.log import counted, log
from tokpipe.runtime.output import Output
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.settings.fields import flag_name
from tokpipe.settings.verbs import BYTE_TOKENS
from tokpipe.tokenizer import Tokenizer, splits
from tokpipe.tokenizer.alphabet import CHARACTERS
from tokpipe.tokenizer.formats.hugging_face import FILE
from tokpipe.tokenizer.loading import CONFIG, Stored
from tokpipe.tokenizer.model import BadTokenizerError
from tokpipe.tokenizer.pieces import marker
from tokpipe.training.vocabulary import write_learned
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
        self._write([])  # a special token that cannot be is refused before any work
        if isinstance(split := splits.choose(self.settings.split, "tokenizers"), splits.Pattern):
            try:
                log.info("Splitting with the regex engine of %s", marker(split).name)
            except BadTokenizerError as error:
                raise UsageError(f"--split {error}. Mend the pattern.") from None
            if re.search(r"\d\}\+", split.text):
                log.warning("In this engine {1,3}+ repeats, and is not possessive as in tiktoken. Check --split.")
        for token in self.settings.special:
            if not token.isascii() and set(token) <= set(CHARACTERS.values()):
                log.warning("Hugging Face will encode %r rightly, but decode its accents as bytes.", token)
        listing = list_corpus(self.corpus)
        if self.folder is None:
            return self._outcome(*self._train(listing, None, Skipped()), trained=True)
        output = Output(self.folder)
        output.adopt(RECORD, f'"{FORMAT}"'.encode(), [RECORD, CONFIG, FILE])
        output.refuse_foreign([RECORD, CONFIG, FILE])
        if kept := self.kept(listing):
            return kept
        with output.working():
            if kept := self.kept(listing):  # another run may have ended since the first look
                return kept
            skipped = Skipped()
            tokenizer, record = self._train(listing, output.scratch, skipped)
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
        return own | {"special": list(self.settings.special)} | self.corpus.recipe()

    def _write(self, merges: list[tuple[int, int]]) -> bytes:
        try:
            return write_learned(merges, self.settings.split, self.settings.special)
        except BadTokenizerError as error:
            raise UsageError(f"The tokenizer {error}. Spell special tokens unlike any word, as in <|name|>.") from None

    def _train(self, listing: Listing, scratch: Location | None, skipped: Skipped) -> tuple[Tokenizer, dict[str, Any]]:
        # These load Numba, which a run that keeps its tokenizer does not need.
        from tokpipe.training.merges import learn_merges
        from tokpipe.training.sample import sample_words

        settings, workers = self.settings, self.resources
        words, sample = sample_words(listing, self.corpus, settings, workers, scratch, skipped)
        merges = learn_merges(words, settings.vocab_size - BYTE_TOKENS - len(settings.special), worker_count(workers))
        name = (self.folder.absolute().name if self.folder else "") or "tokenizer"
        tokenizer = Tokenizer(Stored(self._write([merge[:2] for merge in merges])), name)
        if tokenizer.vocab_size < settings.vocab_size:
            log.warning(
                "The sample ran out of pairs after %s, so there are %s entries, not %s. More text would fill them.",
                counted(len(merges), "merge"),
                f"{tokenizer.vocab_size:,}",
                f"{settings.vocab_size:,}",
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
            "sample": sample,
            "merge_counts": [merge.occurrences for merge in merges],
        }

    def _outcome(self, tokenizer: Tokenizer, record: dict[str, Any], trained: bool) -> Trained:
        sample = {name: value for name, value in record["sample"].items() if name != "languages"}
        about = {"vocab_size": tokenizer.vocab_size, "merges": len(record["merge_counts"]), "trained": trained}
        folder = None if self.folder is None else str(self.folder)
        return Trained(tokenizer, {"output": folder, **about, "fingerprint": tokenizer.fingerprint, "sample": sample})


def _identify(listing: Listing) -> dict[str, Any]:
    names_and_sizes = json.dumps([(source.name, source.size) for source in listing.sources])
    digest = hashlib.sha256(names_and_sizes.encode()).hexdigest()
    return {"files": len(listing.sources), "stored_bytes": listing.size, "listing_hash": digest}
