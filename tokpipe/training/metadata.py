"""training.json: what a tokenizer was trained on, with which settings, and how it did."""

import dataclasses
import hashlib
import json
from typing import Any

from tokpipe.corpus.listing import Listing, list_corpus
from tokpipe.settings import Corpus, Training
from tokpipe.settings.recipe import Recipe, recipe_of
from tokpipe.storage.locations import Location
from tokpipe.storage.owners import Owner
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.trainer import Learned
from tokpipe.training.word_list import domain_words
from tokpipe.version import __version__

METADATA_FILE = Owner.TOKENIZER.json_file
FORMAT = Owner.TOKENIZER.format_name
FORMAT_VERSION = 1

Metadata = dict[str, Any]


def make_metadata(learned: Learned, recipe: Recipe, listing: Listing, held_out_scores: dict[str, Any]) -> Metadata:
    """Return the content of training.json for a tokenizer that was just learned."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "tokpipe": __version__,
        "fingerprint": learned.tokenizer.fingerprint,
        "vocab_size": learned.tokenizer.vocab_size,
        "settings": recipe,
        "corpus": identify_files(listing),
        "sample": learned.sample,
        "memory": dataclasses.asdict(learned.memory),
        "held_out": held_out_scores,
        **learned.model_fields,
    }


def read_metadata(folder: Location) -> Metadata:
    """Parse the training.json in a folder. Its content is not checked."""
    metadata: Metadata = json.loads((folder / METADATA_FILE).read_bytes())
    return metadata


def training_recipe(settings: Training, corpus: Corpus) -> Recipe:
    """Return the settings that decide the tokenizer.

    A setting that names files counts by what they hold, or by their names and sizes, since folders may move.
    """
    recipe = recipe_of(settings, corpus)
    recipe["word"] = domain_words(settings)
    recipe["word_list"] = None
    if settings.parity:
        recipe["parity"] = identify_files(list_corpus(Corpus(settings.parity), quiet=True))
    if settings.extend:
        recipe["extend"] = Tokenizer.load(settings.extend, split=settings.split).fingerprint
    return recipe


def identify_files(listing: Listing) -> dict[str, Any]:
    """Describe input files by their names and sizes, so that a later run can tell whether it has the same ones."""
    names_and_sizes = json.dumps([(source.name, source.size) for source in listing.sources])
    return {
        "files": len(listing.sources),
        "stored_bytes": listing.size,
        "listing_hash": hashlib.sha256(names_and_sizes.encode()).hexdigest(),
    }
