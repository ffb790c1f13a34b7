"""A model's tables, and the calls that run the kernels on them."""

import threading
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.kernels.added import cut_at_tokens, make_trie
from tokpipe.kernels.bpe import make_merges
from tokpipe.kernels.encode import CACHE_LINES, NO_TOKEN, Segments, encode_segments, make_workspace
from tokpipe.kernels.jit import Array
from tokpipe.kernels.simd import KEY, padded
from tokpipe.kernels.split import make_splitter
from tokpipe.tokenizer.arrays import SLICE, buffers
from tokpipe.tokenizer.model import Model

SMALL_CACHE_LINES = 1 << 12  # until there is enough text to pay for touching the large one
LITTLE_TEXT = 1 << 18


class Encoder:
    def __init__(self, model: Model, dtype: Any) -> None:
        self._dtype = dtype
        self._splitter = make_splitter(model.split)
        self._merges = make_merges(model.byte_ids, model.merges, model.spellings, model.offsets)
        self._tries = {
            allow_special: make_trie(tokens)
            for allow_special in (False, True)
            if (tokens := {t.text.encode(): t.id for t in model.added if allow_special or not t.special})
        }
        self._own = threading.local()  # kernels release the GIL, so each thread has its own cache and buffers

    def encode(self, texts: pa.Array, allow_special: bool, bos: int | None, eos: int | None) -> tuple[Array, Array]:
        """The ids of some large strings, end to end, and the bounds of each one's."""
        data, offsets = buffers(texts)
        own = self._prepare(len(data))
        text = padded(data, own.text)
        starts, ends = offsets[:-1], offsets[1:]
        tokens = np.full(len(starts), NO_TOKEN if eos is None else eos)
        firsts = np.arange(len(offsets))
        if bos is not None:  # it follows an empty segment
            starts, ends = np.repeat(starts, 2), np.stack([starts, ends], axis=1).ravel()
            tokens, firsts = np.stack([np.full_like(tokens, bos), tokens], axis=1).ravel(), 2 * firsts
        segments = Segments(starts, ends, tokens)
        if allow_special in self._tries:
            segments, cut_firsts = cut_at_tokens(text, segments, self._tries[allow_special])
            firsts = cut_firsts[firsts]

        count = len(segments.starts)
        room = len(data) + count + KEY
        out = own.out if room <= len(own.out) else np.empty(room, self._dtype)
        bounds = np.zeros(count + 1, np.int64)
        work, reached = own.work, 0
        while True:
            reached, needed = encode_segments(text, segments, reached, out, bounds, self._splitter, self._merges, work)
            if reached == count:
                return out[: bounds[-1]].copy(), bounds[firsts]
            work = work._replace(scratch=np.empty(4 * needed, np.int32))

    def _prepare(self, size: int) -> Any:
        own = self._own
        if not hasattr(own, "seen"):
            own.seen, own.work = 0, make_workspace(self._dtype, SMALL_CACHE_LINES)
            own.text, own.out = np.zeros(SLICE + (1 << 10), np.uint8), np.empty(2 * SLICE, self._dtype)
        if own.seen <= LITTLE_TEXT < own.seen + size:
            own.work = make_workspace(self._dtype, CACHE_LINES)
        own.seen += size
        return own
