"""A BPE model's tables for the kernels, and the call that runs the kernels on them."""

import functools
import threading
from typing import Any

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_encode.cache import GrowingCache
from tokpipe.kernels.bpe_encode.characters import make_characters
from tokpipe.kernels.bpe_encode.encode import encode_segments
from tokpipe.kernels.bpe_encode.merges import make_merges, make_scratch
from tokpipe.kernels.bpe_encode.pair_table import make_pair_table
from tokpipe.kernels.bpe_encode.whole_entries import WholeEntries, make_whole_entries
from tokpipe.kernels.bpe_encode.workspace import Tables, longest_uncut, make_workspace
from tokpipe.kernels.buffers import OVERRUN, padded
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.pretokenize.cuts import GivenCuts
from tokpipe.kernels.pretokenize.segments import NO_TOKEN, Segments
from tokpipe.kernels.pretokenize.split import make_splitter
from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.models.bpe.model import NO_ID, RESULT, Bpe
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.pretokenize.splits import UNSPLIT, Split
from tokpipe.tokenizer.pretokenize.splitting import end_to_end
from tokpipe.tokenizer.stretches import Stretches, places_in, take_strings

_SCRATCH_GROWTH = 4  # times what a long pre-token needs, so that a slightly longer one fits too
_NO_CUTS = GivenCuts(ends=np.zeros(0, np.int64), firsts=np.zeros(0, np.int64))


class _Memory:
    """What one thread encodes in."""

    def __init__(self, dtype: np.dtype[Any], *, grows: bool = True) -> None:
        self.grows = grows  # whether its cache does, which pays only for much text
        self.workspace = make_workspace(dtype)
        self.cache = GrowingCache(dtype)


class _ThreadState(threading.local):
    """One thread's memory, which is made when it is first needed."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype

    @functools.cached_property
    def encoding(self) -> _Memory:
        return _Memory(self._dtype)

    @functools.cached_property
    def placing(self) -> _Memory:
        """Apart, as the other's cache is by snippet, which under a hand-tuned split may be several pre-tokens."""
        return _Memory(self._dtype, grows=False)


class Encoder:
    """Merges in one kernel, which also splits if the split is hand-tuned.

    The kernel releases the GIL, so each thread has a cache of its own.
    """

    def __init__(self, model: Bpe, pre_tokenizer: ByteLevel, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._model = model
        self._pre_tokenizer = pre_tokenizer
        self._tables = _make_tables(model, pre_tokenizer.hand_tuned_split or UNSPLIT, dtype)
        self._per_thread = _ThreadState(dtype)

    def encode(self, data: Array, segments: Segments, out: Array) -> EncodedTexts:
        given = _NO_CUTS
        if not self._pre_tokenizer.is_hand_tuned:
            data, segments, given = self._cut(data, segments)
        return _run_kernel(data, segments, given, self._tables, self._per_thread.encoding, out)

    def place(self, pre_tokens: Stretches) -> PlacedTokens:
        data, starts, ends, _ = pre_tokens
        unsplit = self._tables._replace(splitter=make_splitter(*UNSPLIT))
        segments = Segments(starts, ends, np.full(len(starts), NO_TOKEN))
        memory = self._per_thread.placing
        ids, bounds, _ = _run_kernel(data, segments, _NO_CUTS, unsplit, memory, np.empty(0, self._dtype))

        # The tokens' bytes, end to end, are those of the pre-tokens that have a token.
        places = places_in(starts, ends)
        places = places[self._model.byte_ids[data[places]] != NO_ID]
        offsets = self._model.entry_bytes.offsets
        token_bounds = np.append(0, np.cumsum(offsets[1:][ids] - offsets[ids])).clip(max=len(places))
        return PlacedTokens(ids, bounds, places.take(token_bounds[:-1], mode="clip"), places[token_bounds[1:] - 1] + 1)

    def _cut(self, data: Array, segments: Segments) -> tuple[Array, Segments, GivenCuts]:
        """Run the pre-tokenizer. Return the text and the segments that it leaves, and its cuts."""
        pre_tokens, firsts = self._pre_tokenizer.parts(Stretches(data, segments.starts, segments.ends))
        if self._pre_tokenizer.is_lossless:
            return data, segments, GivenCuts(pre_tokens.ends, firsts)
        data, bounds = end_to_end(pre_tokens)
        return data, Segments(bounds[firsts[:-1]], bounds[firsts[1:]], segments.tokens), GivenCuts(bounds[1:], firsts)


def _make_tables(model: Bpe, split: Split, dtype: np.dtype[Any]) -> Tables:
    data, offsets = model.entry_bytes
    merge_list = model.merge_list()
    merges = make_merges(model.byte_ids, merge_list, data, offsets)
    pair_table = make_pair_table(merges)
    characters = make_characters(merges, merge_list, data, offsets)
    uncut = longest_uncut(merges)
    looked_up_whole = _index_entries(model, np.zeros(0, np.int64))
    if model.ignore_merges:
        # Merging gives most entries anyway, so only the others need to be looked up.
        only_merging = Tables(make_splitter(*UNSPLIT), merges, pair_table, characters, uncut, looked_up_whole)
        looked_up_whole = _index_entries(model, _missed_by_merges(model, merge_list, only_merging, dtype))
    return Tables(make_splitter(*split), merges, pair_table, characters, uncut, looked_up_whole)


def _missed_by_merges(model: Bpe, merge_list: Array, only_merging: Tables, dtype: np.dtype[Any]) -> Array:
    """Return the ids of the entries that their own bytes do not merge into."""
    ids = model.entry_ids
    if model.listed_merges is None:  # the list was derived by merging each entry's bytes
        return ids[~np.isin(ids, np.append(merge_list[:, RESULT], model.byte_ids))]
    data, offsets = model.entry_bytes
    segments = Segments(offsets[ids], offsets[ids + 1], np.full(len(ids), NO_TOKEN))
    memory = _Memory(dtype, grows=False)
    encoded = _run_kernel(padded(data), segments, _NO_CUTS, only_merging, memory, np.empty(0, dtype))
    return ids[encoded.differs_from(ids)]


def _index_entries(model: Bpe, ids: Array) -> WholeEntries:
    ids = np.asarray(ids, np.int64)
    data, offsets = take_strings(model.entry_bytes.data, model.entry_bytes.offsets, ids)
    return make_whole_entries(Words(data, offsets, ids))


def _run_kernel(
    data: Array, segments: Segments, given: GivenCuts, tables: Tables, memory: _Memory, out: Array
) -> EncodedTexts:
    text_size = int((segments.ends - segments.starts).sum())
    workspace = memory.workspace
    cache = memory.cache.lines_for(text_size if memory.grows else 0)
    segment_count = len(segments.starts)
    room = text_size + segment_count + OVERRUN  # an id for each byte, and a token after each segment
    if room > len(out):
        out = np.empty(room, out.dtype)
    bounds = np.zeros(segment_count + 1, np.int64)
    done = 0
    while True:
        done, scratch_needed = encode_segments(data, segments, given, done, out, bounds, tables, workspace, cache)
        if done == segment_count:
            return EncodedTexts(out[: bounds[-1]], bounds)
        # The kernel has stopped at a pre-token that is too long for its scratch memory.
        workspace = workspace._replace(scratch=make_scratch(_SCRATCH_GROWTH * scratch_needed))
