"""The vocabulary and the merges of a tokenizer.json, as JSON text.

Each dataset that is encoded with a rank file gets a tokenizer.json. Python's json takes three times as long as Arrow
for o200k's, and would add half a second to each run.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.text.arrays import buffers, from_buffers
from tokpipe.tokenizer.alphabet import CHARACTERS, to_characters
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.models.bpe.model import HALVES, RESULT, Bpe
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes

_UTF8_SIZES = np.array([len(CHARACTERS[byte].encode()) for byte in range(256)], np.uint8)  # by byte, of its character


def vocab_and_merges(model: Bpe, added: Sequence[AddedToken]) -> bytes:
    """Return the members `vocab` and `merges` of the model's object."""
    merges = model.merge_list()
    names = _names(model.entry_bytes)
    escaped = pc.replace_substring(pc.replace_substring(names, "\\", r"\\"), '"', r"\"")  # the alphabet has no controls

    entry_ids = _listed_entries(model, merges, added)
    # Hugging Face would renumber an added token that the vocabulary does not list.
    unlisted = _unlisted(added, names.take(entry_ids), entry_ids)
    unlisted_names = [json.dumps(token.text, ensure_ascii=False)[1:-1] for token in unlisted]
    keys = pa.concat_arrays([escaped.take(entry_ids), pa.array(unlisted_names, pa.large_string())])
    ids = np.append(entry_ids, np.array([token.id for token in unlisted], np.int64))
    order = np.argsort(ids, kind="stable")
    vocab = _items('"', keys.take(order), '":', pa.array(ids[order]).cast(pa.large_string()))

    left, right = merges[:, HALVES].T
    pairs = _items('["', escaped.take(left), '","', escaped.take(right), '"]')
    return b'"vocab":{%b},"merges":[%b]' % (vocab, pairs)


def _names(entries: EntryBytes) -> pa.Array:
    """Return each entry in GPT-2's alphabet, by id."""
    content = to_characters(entries.data.tobytes()).encode()
    starts = np.append(0, np.cumsum(_UTF8_SIZES[entries.data], dtype=np.int64))
    return from_buffers(np.frombuffer(content, np.uint8), starts[entries.offsets])


def _listed_entries(model: Bpe, merges: NDArray[Any], added: Sequence[AddedToken]) -> NDArray[Any]:
    """Return the ids of the model's entries, without those that are only added tokens."""
    added_ids = np.array([token.id for token in added], np.int64)
    is_made = np.isin(added_ids, np.append(merges[:, RESULT], model.byte_ids), kind="table")
    return model.entry_ids[~np.isin(model.entry_ids, added_ids[~is_made], kind="table")]


def _unlisted(added: Sequence[AddedToken], names: pa.Array, ids: NDArray[Any]) -> list[AddedToken]:
    """Return the added tokens whose text is not among the names of some entries. Refuse one that is another's name."""
    texts = pa.array([token.text for token in added], pa.large_string())
    places = np.flatnonzero(pc.is_in(names, texts))
    entry_ids = dict(zip(names.take(places).to_pylist(), ids[places].tolist(), strict=True))
    for token in added:
        if entry_ids.get(token.text, token.id) != token.id:
            raise BadTokenizerError(f"would hold {token.text!r} both as a learned and as an added token")
    return [token for token in added if token.text not in entry_ids]


def _items(*parts: str | pa.Array) -> bytes:
    """Join the parts of each row, and the rows with commas."""
    columns = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, ",", "")]
    data, _ = buffers(pc.binary_join_element_wise(*columns))  # the last is what stands between the parts
    return data[:-1].tobytes()
