"""Making the tokenizer that has some of a base's entries, under new ids."""

import copy

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.configuration import LISTED_TOKENS, Configuration, listed_tokens, token_text
from tokpipe.tokenizer.formats.tokenizer_json import Json, as_content
from tokpipe.tokenizer.models.bpe.model import HALVES, Bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.training.adaptation import with_roles_of
from tokpipe.training.pruning.counting import kept_merges
from tokpipe.training.pruning.id_places import id_places
from tokpipe.training.pruning.source import Source


def old_ids_in_order(source: Source, is_kept: Array) -> list[int]:
    """Return the base's id for each new one. The entries keep their order.

    Added tokens that the model does not list come last, since that is how Hugging Face numbers them.
    """
    unlisted = [token.id for token in source.file.added if token.text not in source.file.vocab]
    listed: list[int] = np.setdiff1d(np.flatnonzero(is_kept), unlisted).tolist()
    return listed + unlisted


def make_tokenizer(source: Source, is_kept: Array, name: str, pre_tokenizer: Json | None = None) -> Tokenizer:
    """Return the base with only the entries that a mask marks, and perhaps with another pre-tokenizer."""
    old_ids = old_ids_in_order(source, is_kept)
    new_ids = {old_id: new_id for new_id, old_id in enumerate(old_ids)}
    ids_by_name = {source.file.names[old_id]: new_id for old_id, new_id in new_ids.items()}

    document = {key: copy.deepcopy(value) for key, value in source.file.document.items() if key != "model"}
    document["model"] = _kept_model(source, is_kept, new_ids)
    if pre_tokenizer:
        document["pre_tokenizer"] = pre_tokenizer
    added = [token for token in document.get("added_tokens") or [] if token["content"]]
    document["added_tokens"] = [token | {"id": ids_by_name[token["content"]]} for token in added]
    configuration = _with_tokens_renumbered(engine_of(source.tokenizer).definition.configuration, ids_by_name)
    for place in id_places(document, configuration):
        place.holder[place.key] = new_ids.get(place.id, place.id)  # one such as -1 is no entry's
    return Tokenizer(with_roles_of(source.tokenizer, as_content(document), configuration), name)


def _kept_model(source: Source, is_kept: Array, new_ids: dict[int, int]) -> Json:
    file = source.file
    model = dict(file.model)
    listed = [old_id for old_id in new_ids if file.names[old_id] in file.vocab]
    if isinstance(source.model, Unigram):
        model["vocab"] = [file.model["vocab"][old_id] for old_id in listed]
    else:
        model["vocab"] = {file.names[old_id]: new_ids[old_id] for old_id in listed}
    if isinstance(source.model, Bpe | CharacterBpe):
        pairs = kept_merges(source.model, is_kept)[:, HALVES].tolist()
        model["merges"] = [[file.names[left], file.names[right]] for left, right in pairs]
    return {"type": file.model_type} | model


def _with_tokens_renumbered(configuration: Configuration, ids_by_name: dict[str, int]) -> Configuration:
    """Return a copy of a configuration. A token that it lists, and the tokenizer has never had, is left out."""
    renumbered = copy.deepcopy(configuration)
    if listed := listed_tokens(renumbered):
        by_name = {token_text(token): token for token in listed.values()}
        renumbered[LISTED_TOKENS] = {
            str(new_id): by_name[name] for name, new_id in ids_by_name.items() if name in by_name
        }
    return renumbered
