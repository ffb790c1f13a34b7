"""Writing a byte-level BPE tokenizer as a tokenizer.json."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.alphabet import BYTE_ORDER, to_characters
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.tokenizer_json import Json, added_token_json, byte_level_step
from tokpipe.tokenizer.models.bpe.model import HALVES, RESULT, Bpe, ByteLevelBpe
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
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [added_token_json(token) for token in sorted(bpe.added, key=lambda token: token.id)],
        "normalizer": bpe.normalizer.to_json(),
        "pre_tokenizer": bpe.pre_tokenizer.to_json(),
        "post_processor": byte_level_step(),
        "decoder": byte_level_step(),
        "model": _model_json(bpe.model, bpe.added),
    }
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def _model_json(model: Bpe, added: Sequence[AddedToken]) -> Json:
    merges = model.merge_list()
    names = _entry_names(model, merges, added)
    vocab = {name: entry_id for entry_id, name in names.items()}
    for token in added:  # Hugging Face would renumber one that the vocabulary does not list
        if vocab.setdefault(token.text, token.id) != token.id:
            raise BadTokenizerError(f"would hold {token.text!r} both as a learned and as an added token")
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": None,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": False,
        "byte_fallback": False,
        "ignore_merges": model.ignore_merges,
        "vocab": {name: vocab[name] for name in sorted(vocab, key=lambda name: vocab[name])},
        "merges": [[names[left], names[right]] for left, right in merges[:, HALVES].tolist()],
    }


def _entry_names(model: Bpe, merges: NDArray[Any], added: Sequence[AddedToken]) -> dict[int, str]:
    """Return the model's entries in GPT-2's alphabet, by id, without those that are only added tokens."""
    all_names = to_characters(model.entry_bytes.data.tobytes())  # a character for each byte, so the offsets hold
    offsets = model.entry_bytes.offsets.tolist()
    made_ids = {*merges[:, RESULT].tolist(), *model.byte_ids.tolist()}
    only_added = {token.id for token in added} - made_ids
    return {
        entry_id: all_names[offsets[entry_id] : offsets[entry_id + 1]]
        for entry_id in model.entry_ids.tolist()
        if entry_id not in only_added
    }
