"""Reading a byte-level BPE tokenizer from a tokenizer.json."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.tokenizer.alphabet import CHARACTERS, decode_names, to_characters
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.bpe.model import HALVES, NO_ID, RESULT, Bpe, ByteLevelBpe
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel

_UNSUPPORTED_OPTIONS = ("continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")


def read_bpe(file: TokenizerJson) -> ByteLevelBpe:
    """Return the stages of a BPE tokenizer, or raise UnsupportedError for the first feature that the kernels lack."""
    if "merges" not in file.model:
        raise UnsupportedError("the model BPE")
    for option in _UNSUPPORTED_OPTIONS:
        if file.model.get(option):
            raise UnsupportedError(option)
    pre_tokenizer = ByteLevel.from_json(file)
    normalizer = StandardNormalizer.from_json(file)
    added = file.added_for_kernels()
    model = _read_model(file)
    if model.missing_bytes and file.model.get("unk_token") is not None:
        raise UnsupportedError("an unknown token")
    return ByteLevelBpe(added, normalizer, pre_tokenizer, model, ByteLevelDecoder())


def _read_model(file: TokenizerJson) -> Bpe:
    byte_ids = np.array([file.vocab.get(CHARACTERS[byte], NO_ID) for byte in range(256)])
    vocab_ids = np.fromiter(file.vocab.values(), np.int64, len(file.vocab))
    merges = _read_merges(file.model["merges"], file.vocab, vocab_ids)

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
    for entry_id in np.union1d(foreign_ids, only_added).tolist():
        name = file.names[entry_id]
        if to_characters(name.encode()) != name:
            literal_ids.append(entry_id)
    return literal_ids


def _read_merges(listed: list[Any], vocab: dict[str, int], vocab_ids: NDArray[np.int64]) -> NDArray[np.int32]:
    """Return the merges as rows of ids. Arrow looks the names up faster than the dict would."""
    pairs = _as_pairs(listed)
    halves_then_results = pa.concat_arrays([pairs.flatten(), pc.binary_join(pairs, "")])
    places = pc.index_in(halves_then_results, pa.array(list(vocab), pa.string()))
    if places.null_count:
        needed = halves_then_results.filter(places.is_null())[0].as_py()
        raise BadTokenizerError(f"has a merge that needs {needed!r}, which is not in its vocabulary")
    ids = vocab_ids[places.to_numpy()].astype(np.int32)
    halves, results = np.split(ids, [2 * len(pairs)])
    merges = np.column_stack([halves.reshape(-1, 2), results])
    if "" in vocab and (merges == vocab[""]).any():
        raise BadTokenizerError("has a merge of an empty token")
    return merges


def _as_pairs(listed: list[Any]) -> pa.Array:
    """Return an Arrow list of two names for each merge, which a file writes as `["a", "b"]` or as `"a b"`."""
    if len(listed) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has more merges than the limit of {LARGEST_VOCABULARY:,}")
    types = set(map(type, listed))
    if types == {str}:
        pairs = pc.split_pattern(pa.array(listed, pa.string()), " ")
    elif types <= {list}:  # Arrow would take a string among them for a list of characters
        pairs = pa.array(listed, pa.list_(pa.string()))
    else:
        raise BadTokenizerError("has merges that are neither all pairs nor all strings")
    if (np.diff(pairs.offsets) != 2).any():
        raise BadTokenizerError("has a merge that is not a pair of tokens")
    return pairs
