"""What an extended or a pruned tokenizer records of the one that it was made from."""

import json
from typing import NamedTuple

from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.configuration import Configuration
from tokpipe.tokenizer.loading import Stored


class Adaptation(NamedTuple):
    """The tokenizer that another was made from, and how their ids correspond."""

    base: Tokenizer
    id_map: list[list[int]]  # by new id: the old ids whose embeddings it starts from

    def id_map_json(self) -> bytes:
        return json.dumps(self.id_map, separators=(",", ":")).encode() + b"\n"


def with_roles_of(base: Tokenizer, content: bytes, configuration: Configuration | None = None) -> Stored:
    """Return a tokenizer.json with a base's EOS and BOS, and by default its configuration."""
    engine = engine_of(base)
    return Stored(
        content,
        eos=engine.vocabulary.eos,
        bos=engine.vocabulary.bos,
        configuration=engine.definition.configuration if configuration is None else configuration,
        adds_no_bos=engine.vocabulary.bos is None,
    )
