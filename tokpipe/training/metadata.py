"""training.json: what a tokenizer was trained on, with which settings, and how it did."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any, TypedDict

from tokpipe.corpus.digest import digest_span
from tokpipe.corpus.listing import Listing, list_corpus
from tokpipe.corpus.plan import Span
from tokpipe.log import log
from tokpipe.settings import Corpus, Training
from tokpipe.settings.corpus import FIRST_RULES, NEWEST_RULES, STDIN, UNNAMED, Corpora, input_rules_of, under_rules
from tokpipe.settings.fields import Settings
from tokpipe.settings.recipe import Recipe, recipe_of
from tokpipe.storage.json_seals import damaged_files, load_intact
from tokpipe.storage.locations import Location
from tokpipe.storage.owners import Owner
from tokpipe.storage.shapes import has_shape
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.file_names import CONFIG_FILE
from tokpipe.training.trainer import Learned
from tokpipe.training.word_list import domain_words
from tokpipe.version import __version__

METADATA_FILE = Owner.TOKENIZER.json_file
FORMAT = Owner.TOKENIZER.format_name
FORMAT_VERSION = 1

BASE = "base"  # the key of the tokenizer that this one was made from. With it, the folder has an id_map.json
PRUNED_FROM = "pruned_from"  # the key of that tokenizer in the recipe of prune

Metadata = dict[str, Any]


class _Outline(TypedDict):
    """What training.json has had in every release. It is all that can be checked of one without a seal."""

    fingerprint: str
    settings: dict[str, Any]
    corpus: dict[str, Any]
    sample: dict[str, Any]
    memory: dict[str, Any]
    held_out: dict[str, dict[str, Any]]


def make_metadata(
    learned: Learned, recipe: Recipe, listings: Mapping[str, Listing], corpora: Corpora, held_out_scores: dict[str, Any]
) -> Metadata:
    """Return the content of training.json for a tokenizer that was just learned."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "tokpipe": __version__,
        "fingerprint": learned.tokenizer.fingerprint,
        "vocab_size": learned.tokenizer.vocab_size,
        "settings": recipe,
        "input_rules": input_rules_of(corpora),
        "corpus": identify_corpora(listings, corpora),
        "sample": learned.sample,
        "memory": dataclasses.asdict(learned.memory),
        "held_out": held_out_scores,
        **_describe_base(learned),
        **learned.model_fields,
    }


def _describe_base(learned: Learned) -> Metadata:
    if learned.adaptation is None:
        return {}
    base = learned.adaptation.base
    return {BASE: {"name": base.name, "fingerprint": base.fingerprint, "vocab_size": base.vocab_size}}


def read_metadata(folder: Location) -> Metadata:
    """Parse the training.json in a folder. Raise ValueError if it is damaged."""
    metadata = load_intact((folder / METADATA_FILE).read_bytes())
    if not has_shape(metadata, _Outline):
        raise ValueError("it has another shape")
    return metadata


def warn_of_damaged_files(folder: Location, metadata: Metadata) -> None:
    """Warn of harm to the files beside a tokenizer that is kept. Its configuration is the user's to edit."""
    names = damaged_files(metadata, folder)
    if not (folder / CONFIG_FILE).is_file():
        names.append(CONFIG_FILE)
    for name in names:
        log.warning("%s is missing or damaged. Restore it, or give --retrain, which may change all ids.", folder / name)


def stored_input_rules(folder: Location) -> int:
    """Return the input rules that a folder's tokenizer was trained under; the newest if that cannot be told."""
    try:
        return int(read_metadata(folder).get("input_rules", FIRST_RULES))
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return NEWEST_RULES


def has_id_map(folder: Location) -> bool:
    """Return whether the training.json in a folder says that an id_map.json was written with it."""
    try:
        return BASE in read_metadata(folder)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, TypeError):
        return False


def sampling_recipe(settings: Settings, corpora: Corpora, mix: Mapping[str, float]) -> Recipe:
    """Return a verb's own settings, with those that say how its corpora are read and weighed."""
    recipe = recipe_of(settings, corpora[UNNAMED]) if UNNAMED in corpora else recipe_of(settings)
    if mix:
        recipe["mix"] = [list(pair) for pair in mix.items()]
    return recipe


def training_recipe(settings: Training, corpora: Corpora, mix: Mapping[str, float], base: Tokenizer | None) -> Recipe:
    """Return the settings that decide the tokenizer.

    A setting that names files counts by what they hold, or by their names and sizes, since folders may move.
    """
    recipe = sampling_recipe(settings, corpora, mix)
    recipe["word"] = domain_words(settings)
    recipe["word_list"] = None
    if settings.parity:
        parallel = under_rules(Corpus(settings.parity), input_rules_of(corpora))
        recipe["parity"] = identify_files(list_corpus(parallel), parallel)
    if base:
        recipe["extend"] = base.fingerprint
    return recipe


def identify_corpora(listings: Mapping[str, Listing], corpora: Corpora) -> dict[str, Any]:
    """Describe the files of a single corpus; or the files and the settings of each named one."""
    files = {name: identify_files(listings[name], corpus) for name, corpus in corpora.items()}
    if UNNAMED in corpora:
        return files[UNNAMED]
    return {name: files[name] | {"settings": recipe_of(corpus)} for name, corpus in corpora.items()}


def identify_files(listing: Listing, corpus: Corpus) -> dict[str, Any]:
    """Describe input files by their names and sizes, so that a later run can tell whether it has the same ones."""
    names_and_sizes = json.dumps([(source.name, source.size) for source in listing.sources])
    identity: dict[str, Any] = {
        "files": len(listing.sources),
        "stored_bytes": listing.size,
        "listing_hash": hashlib.sha256(names_and_sizes.encode()).hexdigest(),
    }
    if corpus.exclude and (listing.has_archives or listing.root == STDIN):
        identity["exclude"] = sorted(set(corpus.exclude))
    if listing.root == STDIN:  # whose name is always the same
        identity["digest"] = digest_span(Span.whole(listing.sources[0]))
    return identity
