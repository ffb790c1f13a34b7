"""Where a tokenizer.json and its configuration give a token by its id, outside the lists of tokens."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tokpipe.tokenizer.configuration import Configuration
from tokpipe.tokenizer.formats.tokenizer_json import Json, flat_steps

_ID_IN_PAIR = 1  # of a token's name and its id


class IdPlace(NamedTuple):
    """An object or a list, and the key under which it has an id."""

    holder: Any
    key: str | int

    @property
    def id(self) -> int:
        return int(self.holder[self.key])


def id_places(document: Json, configuration: Configuration) -> list[IdPlace]:
    """Return the places in the model, the padding, the post-processor and the configuration."""
    places = [IdPlace(document["model"], "unk_id"), IdPlace(document.get("padding") or {}, "pad_id")]
    places = [place for place in places if place.key in place.holder]
    places += _in_configuration(configuration)
    for step in flat_steps("post_processor", document.get("post_processor")):
        places += _in_post_processor(step)
    return [place for place in places if type(place.holder[place.key]) is int]


def _in_configuration(configuration: Configuration) -> Iterator[IdPlace]:
    for key, value in configuration.items():
        if not key.endswith(("_token_id", "_token_ids")):
            continue
        if isinstance(value, list):
            yield from (IdPlace(value, number) for number in range(len(value)))
        else:
            yield IdPlace(configuration, key)


def _in_post_processor(step: Json) -> Iterator[IdPlace]:
    for role in ("cls", "sep"):  # BERT's and RoBERTa's
        if role in step:
            yield IdPlace(step[role], _ID_IN_PAIR)
    for token in step.get("special_tokens", {}).values():  # a template's
        for number in range(len(token["ids"])):
            yield IdPlace(token["ids"], number)
