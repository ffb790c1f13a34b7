"""Reading a byte-level BPE tokenizer from a tokenizer.json."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.alphabet import CHARACTERS, decode_names, to_characters
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.bpe.merge_list import read_merges
from tokpipe.tokenizer.models.bpe.model import HALVES, NO_ID, RESULT, Bpe, ByteLevelBpe
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel


def read_bpe(file: TokenizerJson) -> ByteLevelBpe:
    """Return the stages of a BPE tokenizer, or raise UnsupportedError for the first feature that the kernels lack."""
    pre_tokenizer = ByteLevel.from_json(file)
    normalizer = StandardNormalizer.from_json(file)
    added = file.added_for_kernels(normalizer.normalize_string)
    model = _read_model(file)
    if model.missing_bytes and file.model.get("unk_token") is not None:
        raise UnsupportedError("an unknown token")
    if model.missing_bytes and file.model.get("byte_fallback"):
        raise UnsupportedError("byte_fallback")
    return ByteLevelBpe(added, normalizer, pre_tokenizer, model, ByteLevelDecoder())


def _read_model(file: TokenizerJson) -> Bpe:
    byte_ids = np.array([file.vocab.get(CHARACTERS[byte], NO_ID) for byte in range(256)])
    vocab_ids = np.fromiter(file.vocab.values(), np.int64, len(file.vocab))
    merges = read_merges(file.model["merges"], file.vocab, vocab_ids)

    # Added tokens, and names outside the alphabet, stand for their own text and take no part in merging.
    entry_bytes, foreign_ids = decode_names(file.names)
    merges = merges[~np.isin(merges[:, RESULT], foreign_ids)]
    literal_ids = _literal_ids(file, foreign_ids, made_ids=np.append(merges[:, RESULT], byte_ids))
    merges = merges[~np.isin(merges[:, HALVES], literal_ids).any(axis=1)]
    if literal_ids:
        entry_bytes = file.byte_level_entries(set(literal_ids))

    is_empty = entry_bytes.sizes()[vocab_ids] == 0
    entry_ids = vocab_ids[~np.isin(vocab_ids, literal_ids) & ~is_empty]
    return Bpe(entry_bytes, entry_ids, byte_ids, merges, ignore_merges=bool(file.model.get("ignore_merges")))


def _literal_ids(file: TokenizerJson, foreign_ids: NDArray[Any], made_ids: NDArray[Any]) -> list[int]:
    """Return the ids that stand for their name's own text, where reading it in the alphabet would give other bytes.

    An added token that is also one of `made_ids`, a byte or a merge's result, is read in the alphabet like any entry.
    """
    added_ids = np.array([token.id for token in file.added], int)
    only_added = added_ids[~np.isin(added_ids, made_ids, kind="table")]
    literal_ids = []
    for entry_id in sorted({*foreign_ids.tolist(), *only_added.tolist()}):
        name = file.names[entry_id]
        if to_characters(name.encode()) != name:
            literal_ids.append(entry_id)
    return literal_ids
