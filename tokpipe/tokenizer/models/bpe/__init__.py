"""Byte-level BPE."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.alphabet import BYTE_ORDER, CHARACTERS, to_characters
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.formats.hugging_face_writer import added_entry as added_token_json
from tokpipe.tokenizer.formats.hugging_face_writer import write
from tokpipe.tokenizer.model import Model
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes

__all__ = ["BYTE_ORDER", "CHARACTERS", "ByteLevelBpe", "added_token_json", "bpe_of", "to_characters"]


class ByteLevelBpe:  # SHIM
    def __init__(self, old: Model) -> None:
        def one_merge_per_entry() -> Any:
            from tokpipe.tokenizer.models.bpe.encoder import making_merges

            return making_merges(old)

        self.added = old.added
        self.pre_tokenizer = SimpleNamespace(split=old.split, prefix_space=old.prefix_space)
        self.model = SimpleNamespace(byte_ids=old.byte_ids, one_merge_per_entry=one_merge_per_entry)


def bpe_of(engine: Engine) -> ByteLevelBpe | None:
    return None if engine.definition.model is None else ByteLevelBpe(engine.definition.model)


def new_tokenizer_json(
    entries: Sequence[bytes],
    merges: NDArray[Any],
    *,
    added: Sequence[AddedToken],
    split: Split | Pattern,
    normalizers: Sequence[str],
) -> bytes:
    spelled = EntryBytes.from_list([*entries, *(token.text.encode() for token in added)])
    byte_ids = np.argsort(list(BYTE_ORDER))
    model = Model(split, spelled, np.arange(len(entries)), byte_ids, merges, tuple(added), False, tuple(normalizers))
    return write(model, merges)
