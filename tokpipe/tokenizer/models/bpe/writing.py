"""Writing a byte-level BPE tokenizer as a tokenizer.json."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.alphabet import BYTE_ORDER
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.formats.tokenizer_json import added_token_json, byte_level_step
from tokpipe.tokenizer.models.bpe.model import Bpe, ByteLevelBpe
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes


def new_tokenizer_json(
    entries: Sequence[bytes],
    merges: NDArray[Any],
    *,
    added: Sequence[AddedToken],
    split: Split | Pattern,
    normalizers: Sequence[str],
) -> bytes:
    """Return the file of a newly trained tokenizer.

    `entries` are by id, and start with the bytes in BYTE_ORDER. The ids of the added tokens follow theirs.
    """
    model = Bpe(
        entry_bytes=EntryBytes.from_list([*entries, *(token.text.encode() for token in added)]),
        entry_ids=np.arange(len(entries)),
        byte_ids=np.argsort(list(BYTE_ORDER)),
        listed_merges=merges,
    )
    normalizer = StandardNormalizer(tuple(normalizers))
    return to_tokenizer_json(ByteLevelBpe(tuple(added), normalizer, ByteLevel(split), model, ByteLevelDecoder()))


def to_tokenizer_json(bpe: ByteLevelBpe) -> bytes:
    """Return a tokenizer's file. An added token with the name of another entry raises BadTokenizerError."""
    from tokpipe.tokenizer.models.bpe.lists import vocab_and_merges  # loads Arrow, which reading does not need

    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [added_token_json(token) for token in sorted(bpe.added, key=lambda token: token.id)],
        "normalizer": bpe.normalizer.to_json(),
        "pre_tokenizer": bpe.pre_tokenizer.to_json(),
        "post_processor": byte_level_step(),
        "decoder": byte_level_step(),
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": bpe.model.ignore_merges,
        },
    }
    head = json.dumps(document, ensure_ascii=False, separators=(",", ":")).removesuffix("}}")
    return head.encode() + b"," + vocab_and_merges(bpe.model, bpe.added) + b"}}"
