"""Encoding examples, and marking each token that has any trained character."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.chunks import Example
from tokpipe.errors import TextRefusedError
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.text.decode import decode_ids
from tokpipe.text.arrays import from_buffers, id_lists
from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.errors import UnsupportedError

MASK_DTYPE = np.dtype(np.uint8)


class Masked(NamedTuple):
    """The tokens of some examples, end to end. Example `i` has those from `bounds[i]` up to `bounds[i + 1]`."""

    ids: Array
    mask: Array
    bounds: Array
    lost: int = 0

    def with_marks(self, bos_id: int | None, eos_id: int | None, trains_all: bool) -> "Masked":
        """Return the examples with a BOS and an EOS. That is trained on if the text before it is."""
        ids, mask, bounds, lost = self
        numbers = np.arange(len(bounds))
        if eos_id is not None:
            ids = np.insert(ids, bounds[1:], eos_id)
            mask = np.insert(mask, bounds[1:], np.append(0, mask)[bounds[1:]])
            bounds = bounds + numbers
        if bos_id is not None:
            ids = np.insert(ids, bounds[:-1], bos_id)
            mask = np.insert(mask, bounds[:-1], trains_all)
            bounds = bounds + numbers
        return Masked(ids, mask, bounds, lost)


def encode_examples(engine: Engine, texts: pa.Array, examples: Sequence[Example]) -> Masked:
    """Encode the texts of some examples. One that cannot be raises TextRefusedError."""
    encoded = engine.encode(texts, allow_special=True)
    is_plain = _spell_their_texts(engine, encoded, texts) & [not example.as_text for example in examples]
    plain_rows = np.flatnonzero(is_plain)
    mask = _mask_by_entries(engine, encoded, plain_rows, examples)
    if is_plain.all():
        return Masked(encoded.ids, mask, encoded.bounds, encoded.lost)

    # A normalizer has changed the others, or some of their special tokens are to stay text. That takes longer.
    other_rows = np.flatnonzero(~is_plain)
    others = _encode_with_places(engine, texts, other_rows, examples)
    rows = np.arange(len(examples))
    rows[other_rows] = len(examples) + np.arange(len(other_rows))

    def merged(first: Array, second: Array) -> pa.Array:
        return pa.concat_arrays([id_lists(first, encoded.bounds), id_lists(second, others.bounds)]).take(rows)

    ids = merged(encoded.ids, others.ids)
    masks = merged(mask, others.mask)
    return Masked(ids.values.to_numpy(), masks.values.to_numpy(), np.asarray(ids.offsets, np.int64), encoded.lost)


def _spell_their_texts(engine: Engine, encoded: EncodedTexts, texts: pa.Array) -> Array:
    """Return for each text whether the bytes of its ids, end to end, are that text."""
    if engine.is_lossless:
        return np.ones(len(texts), bool)
    entries = engine.vocabulary.padded_entry_bytes
    offsets = _sums_before(engine.vocabulary.entry_places.sizes, encoded.ids)[encoded.bounds]
    data = np.empty(offsets[-1] + OVERRUN, np.uint8)
    decode_ids(encoded.ids, entries.data, entries.offsets, data)
    return np.asarray(pc.equal(from_buffers(data, offsets), texts))


def _sums_before(by_id: Array, ids: Array) -> Array:
    """Return for each token, and then for the end, the sum of a figure over the tokens before."""
    sums = np.zeros(len(ids) + 1, np.int64)
    np.cumsum(by_id.take(ids), out=sums[1:])
    return sums


def _mask_by_entries(engine: Engine, encoded: EncodedTexts, rows: Array, examples: Sequence[Example]) -> Array:
    """Return the mask of some rows whose ids spell their texts, so that a token's place follows from those before."""
    places = engine.vocabulary.entry_places
    before = _sums_before(places.characters, encoded.ids)
    starts = before[:-1] - places.starts_within.take(encoded.ids)
    chosen = [examples[row] for row in rows.tolist()]
    return _mask(starts, before[1:], text_starts=before[encoded.bounds[rows]], examples=chosen)


def _encode_with_places(engine: Engine, texts: pa.Array, rows: Array, examples: Sequence[Example]) -> Masked:
    chosen = [examples[row] for row in rows]
    try:
        placed = engine.place_tokens(texts.take(rows), [example.as_text for example in chosen])
    except UnsupportedError:
        refusal = TextRefusedError(
            f"{engine.name} changes the text, and does not tell where its tokens are, so no mask can be found. "
            "Use a tokenizer that runs on tokpipe's kernels."
        )
        refusal.row = int(rows[0])
        raise refusal from None
    _check_stays_text(placed, rows, chosen, engine)
    text_starts = np.cumsum([0, *(len(example.text) for example in chosen[:-1])])
    shifts = np.repeat(text_starts, np.diff(placed.bounds))
    # A normalizer may reorder marks.
    starts = np.minimum.accumulate((placed.starts + shifts)[::-1])[::-1]
    ends = np.maximum.accumulate(placed.ends + shifts)
    return Masked(placed.ids.astype(engine.vocabulary.dtype), _mask(starts, ends, text_starts, chosen), placed.bounds)


def _check_stays_text(placed: PlacedTokens, rows: Array, examples: Sequence[Example], engine: Engine) -> None:
    """Refuse an example in which the model's own merges have made an added token of its spelling."""
    for number, example in enumerate(examples):
        if example.as_text:
            tokens = slice(placed.bounds[number], placed.bounds[number + 1])
            ids = placed.ids[tokens][np.isin(placed.starts[tokens], example.as_text)]
            if forged := engine.added_ids.intersection(ids.tolist()):
                name = engine.vocabulary.text_of(min(forged))
                refusal = TextRefusedError(
                    f"it spells {name}, which this tokenizer makes of plain text too. Take it out, or give "
                    "--allow-special."
                )
                refusal.row = int(rows[number])
                raise refusal


def _mask(starts: Array, ends: Array, text_starts: Array, examples: Sequence[Example]) -> Array:
    """Return 1 for each token that overlaps a trained span. The places count through all the texts."""
    spans = np.array([span for example in examples for span in example.trained], np.int64).reshape(-1, 2)
    spans += np.repeat(text_starts, [len(example.trained) for example in examples])[:, np.newaxis]
    spans = spans[spans[:, 0] < spans[:, 1]]
    changes = np.zeros(len(starts) + 1, np.int8)
    np.add.at(changes, np.searchsorted(ends, spans[:, 0], "right"), 1)
    np.add.at(changes, np.searchsorted(starts, spans[:, 1], "left"), -1)
    return (np.cumsum(changes[:-1], dtype=np.int8) > 0).view(MASK_DTYPE)
