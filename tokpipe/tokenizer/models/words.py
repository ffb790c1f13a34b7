"""What the models that work on characters share: they encode a list of pre-tokens, behind a cache."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_encode.cache import GrowingCache
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.pretokenize.segments import Segments
from tokpipe.kernels.word_encode import snippets
from tokpipe.kernels.word_encode.snippets import Batch, Cursor, Cutting, Found, Output
from tokpipe.kernels.word_encode.tokens import NO_ID, Tokens
from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.models.base import Model, SegmentEncoder
from tokpipe.tokenizer.pretokenize.base import PreTokenizer
from tokpipe.tokenizer.pretokenize.chain import Chain
from tokpipe.tokenizer.pretokenize.steps import run_steps
from tokpipe.tokenizer.stretches import Stretches, gather_stretches
from tokpipe.tokenizer.vocabulary import BYTE_PIECES

# Writes the tokens of some pre-tokens, and returns how many characters are lost. Threads can share it.
WordKernel = Callable[[Stretches, Tokens], int]


class WordModel(Model):
    """A model whose kernel takes a list of pre-tokens."""

    def make_encoder(self, pre_tokenizer: PreTokenizer, dtype: np.dtype[Any]) -> SegmentEncoder:
        assert isinstance(pre_tokenizer, Chain)
        return WordEncoder(self, pre_tokenizer, dtype)

    @abstractmethod
    def make_kernel(self) -> WordKernel:
        """Build the model's tables, and return the call of its kernel."""

    def sure_cuts(self, mark: str) -> Array | None:
        """Return by two bytes whether a pre-token may be cut between them. A blank stands for `mark`."""
        return None


def byte_ids_of(vocab: dict[str, int], falls_back: bool) -> Array:
    """Return by byte the id of the token that a character without an entry falls back on, or NO_ID."""
    return np.array([vocab.get(name, NO_ID) if falls_back else NO_ID for name in BYTE_PIECES], np.int32)


def without_ids(vocab: dict[str, int], ids: Collection[int]) -> dict[str, int]:
    return {name: entry_id for name, entry_id in vocab.items() if entry_id not in ids}


class _ThreadState(threading.local):
    """One thread's batch and cache."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.batch: Batch = snippets.make_batch(dtype)
        self.cache = GrowingCache(dtype)


class WordEncoder:
    """Runs a chain of steps and a model. Most of that work is done only for the snippets that the cache lacks."""

    def __init__(self, model: WordModel, chain: Chain, dtype: np.dtype[Any]) -> None:
        self._kernel = model.make_kernel()
        self._plan = chain.plan(model.sure_cuts)
        # Only the model counts what it drops, so it must see all such text.
        self._cutting = Cutting(self._plan.may_cut.T.ravel().view(np.uint8), reuses=not model.drops_characters)
        self._dtype = dtype
        self._state = _ThreadState(dtype)

    def encode(self, data: Array, segments: Segments, out: Array) -> EncodedTexts:
        text, firsts = run_steps(self._plan.before_cache, Stretches(data, segments.starts, segments.ends))
        parts = text.for_kernels()
        batch = self._state.batch
        cache = self._state.cache.lines_for(text.size)
        bounds = np.zeros(len(firsts), np.int64)
        cursor = Cursor(segment=0, part=0, scanned=0)
        written = all_lost = 0
        while cursor.segment < len(segments.starts):
            output = Output(bounds, segments.tokens, cursor.segment, written)
            *reached, count, misses, distinct = snippets.look_up_snippets(
                parts, firsts, cursor, self._cutting, batch, cache
            )
            cursor = Cursor(*reached)
            ids, id_bounds, lost = self._encode_missed(text.data, batch.starts[:distinct], batch.ends[:distinct])
            all_lost += lost
            while (written := snippets.write_snippets(Found(count, misses), ids, id_bounds, batch, out, output)) < 0:
                out = _with_room(out, output.written, -written)
            if self._cutting.reuses:
                snippets.remember_snippets(misses, ids, batch, cache)
        return EncodedTexts(out[:written], bounds, all_lost)

    def place(self, pre_tokens: Stretches) -> PlacedTokens:
        tokens = _make_tokens(pre_tokens, with_places=True)
        self._kernel(pre_tokens, tokens)
        count = tokens.bounds[-1]
        return PlacedTokens(tokens.ids[:count], tokens.bounds, tokens.starts[:count], tokens.ends[:count])

    def _encode_missed(self, data: Array, starts: Array, ends: Array) -> EncodedTexts:
        """Return the ids of some snippets, with spare room after the last."""
        bounds = np.append(0, np.cumsum(ends - starts))
        missed = Stretches(gather_stretches(data, starts, ends), bounds[:-1], bounds[1:])
        words, firsts = run_steps(self._plan.after_cache, missed)
        tokens = _make_tokens(words, with_places=False)
        lost = self._kernel(words, tokens)
        ids = tokens.ids[: tokens.bounds[-1] + OVERRUN].astype(self._dtype, copy=False)
        return EncodedTexts(ids, tokens.bounds[firsts], lost)


def _make_tokens(words: Stretches, with_places: bool) -> Tokens:
    room = words.size + OVERRUN
    starts, ends = np.empty((2, room if with_places else 0), np.int64)
    return Tokens(np.empty(room, np.uint32), np.zeros(len(words.starts) + 1, np.int64), starts, ends)


def _with_room(out: Array, written: int, needed: int) -> Array:
    """Return a larger output that starts with what has been written."""
    larger = np.empty(2 * needed, out.dtype)
    larger[:written] = out[:written]
    return larger
