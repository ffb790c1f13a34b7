"""A model's tables, and the calls that run the kernels on them."""

import functools
import threading
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.kernels.bpe_encode.characters import make_characters
from tokpipe.kernels.bpe_encode.encode import NO_TOKEN, Segments, encode_segments
from tokpipe.kernels.bpe_encode.merges import make_merges, make_scratch, merges_of_ranks
from tokpipe.kernels.bpe_encode.workspace import CACHE_LINES, Tables, Workspace, longest_uncut, make_workspace
from tokpipe.kernels.count.words import WordCounter, WordIndex, Words
from tokpipe.kernels.jit import Array
from tokpipe.kernels.pretokenize.split import make_splitter
from tokpipe.kernels.simd import KEY, PADDING, padded
from tokpipe.text.arrays import SLICE, buffers, with_more
from tokpipe.tokenizer.model import Model
from tokpipe.tokenizer.pretokenize.segments import Segmenter
from tokpipe.tokenizer.pretokenize.splits import UNSPLIT, Split

SMALL_CACHE_LINES = 1 << 12  # until there is enough text to pay for touching the large one
LITTLE_TEXT = 1 << 18


def merge_list(model: Model) -> Array:
    return merges_of_ranks(model.byte_ids, model.entries, *model.spellings) if model.merges is None else model.merges


def making_merges(model: Model) -> Array:
    """One merge for each token that merges make, even if the file lists every way to make it."""
    if model.merges is None or np.bincount(model.merges[:, 2]).max(initial=0) > 1:
        return merges_of_ranks(model.byte_ids, model.entries, *model.spellings)
    return model.merges


class Encoder:
    def __init__(self, model: Model, dtype: Any) -> None:
        assert isinstance(model.split, Split)
        self._dtype = dtype
        merges = merge_list(model)
        made = make_merges(model.byte_ids, merges, *model.spellings)
        characters = make_characters(made, merges, *model.spellings)
        tables = Tables(make_splitter(*UNSPLIT), made, characters, longest_uncut(made), _index(model, []))
        if model.whole_pieces:
            tables = tables._replace(wholes=_index(model, self._unreachable(model, merges, tables)))
        self._tables = tables._replace(splitter=make_splitter(*model.split))
        self._segmenter = functools.cache(functools.partial(Segmenter, model))
        self._own = threading.local()  # kernels release the GIL, so each thread has its own cache and buffers

    def encode(
        self, texts: pa.Array, allow_special: bool, bos: int | None, eos: int | None, out: Array | None
    ) -> tuple[Array, Array]:
        """The ids of some large strings, end to end, and the bounds of each one's. They go to `out` if they fit."""
        data, offsets = buffers(texts)
        own = self._prepare(len(data))
        starts, ends = offsets[:-1], offsets[1:]
        tokens = np.full(len(starts), NO_TOKEN if eos is None else eos)
        firsts = np.arange(len(offsets))
        if bos is not None:  # it follows an empty segment
            starts, ends = np.repeat(starts, 2), np.stack([starts, ends], axis=1).ravel()
            tokens, firsts = np.stack([np.full_like(tokens, bos), tokens], axis=1).ravel(), 2 * firsts
        segments = Segments(starts, ends, tokens)
        in_place = with_more(texts, PADDING)
        text = padded(data, own.text) if in_place is None else in_place
        text, segments, firsts = self._segmenter(allow_special).prepare(text, segments, firsts)
        ids, bounds = _run(text, segments, self._tables, own.work, own.out if out is None else out)
        return ids.copy() if out is None else ids, bounds[firsts]

    def _prepare(self, size: int) -> Any:
        own = self._own
        if not hasattr(own, "seen"):
            own.seen, own.work = 0, make_workspace(self._dtype, SMALL_CACHE_LINES)
            own.text, own.out = np.zeros(SLICE + (1 << 10), np.uint8), np.empty(2 * SLICE, self._dtype)
        if own.seen <= LITTLE_TEXT < own.seen + size:
            own.work = make_workspace(self._dtype, CACHE_LINES)
        own.seen += size
        return own

    def _unreachable(self, model: Model, merges: Array, tables: Tables) -> Array:
        """The entries that their own bytes do not merge into."""
        entries, (data, offsets) = model.entries, model.spellings
        if model.merges is None:
            return entries[~np.isin(entries, np.append(merges[:, 2], model.byte_ids))]
        segments = Segments(offsets[entries], offsets[entries + 1], np.full(len(entries), NO_TOKEN))
        work = make_workspace(self._dtype, SMALL_CACHE_LINES)
        ids, bounds = _run(padded(data), segments, tables, work, np.empty(0, self._dtype))
        unreachable: Array = entries[(np.diff(bounds) != 1) | (np.append(ids, 0)[bounds[:-1]] != entries)]
        return unreachable


def _index(model: Model, ids: Any) -> WordIndex:
    counter, ids = WordCounter(), np.asarray(ids, np.int64)
    data, offsets = buffers(model.spellings.as_arrow().take(ids))
    counter.add(Words(padded(data), offsets, ids))
    return counter.index()


def _run(text: Array, segments: Segments, tables: Tables, work: Workspace, out: Array) -> tuple[Array, Array]:
    count, reached = len(segments.starts), 0
    room = int((segments.ends - segments.starts).sum()) + count + KEY
    out, bounds = out if room <= len(out) else np.empty(room, out.dtype), np.zeros(count + 1, np.int64)
    while True:
        reached, needed = encode_segments(text, segments, reached, out, bounds, tables, work)
        if reached == count:
            return out[: bounds[-1]], bounds
        work = work._replace(scratch=make_scratch(4 * needed))
