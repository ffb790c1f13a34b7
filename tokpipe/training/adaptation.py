"""What an extended or a pruned tokenizer records of the one that it was made from."""

import json
from typing import NamedTuple

from tokpipe.tokenizer import Tokenizer


class Adaptation(NamedTuple):
    """The tokenizer that another was made from, and how their ids correspond."""

    base: Tokenizer
    id_map: list[list[int]]  # by new id: the old ids whose embeddings it starts from

    def id_map_json(self) -> bytes:
        return json.dumps(self.id_map, separators=(",", ":")).encode() + b"\n"
