"""Showing a person a tokenizer's merges: as a list, and replayed on a text."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from tokpipe.errors import UsageError
from tokpipe.text.arrays import from_buffers
from tokpipe.text.showing import visible_token
from tokpipe.text.strings import one_text
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.tokenizer import Tokenizer, engine_of

LONGEST_REPLAY = 2000  # bytes


class ShownMerge(NamedTuple):
    """The id that a merge makes, and its two halves as readable text."""

    id: int
    left: str
    right: str


class MergeList(NamedTuple):
    """A tokenizer's first merges, and how many it has in all."""

    merges: list[ShownMerge]
    total: int


def list_merges(tokenizer: Tokenizer, first: int | None = None) -> MergeList:
    """Return the merges in the order in which they apply, or only the first so many."""
    engine = engine_of(tokenizer)
    merges = engine.stages.model.merge_list() if engine.stages else None
    if merges is None:
        raise _no_merges(tokenizer)
    entries = engine.vocabulary.entries.to_pylist()
    shown = [
        ShownMerge(result, visible_token(entries[left]), visible_token(entries[right]))
        for left, right, result in merges[:first].tolist()
    ]
    return MergeList(shown, len(merges))


def replay_merges(tokenizer: Tokenizer, text: str) -> list[dict[str, Any]]:
    """Return a text's tokens before any merge, and then after each merge that applies. Added tokens take no part."""
    data, offsets = one_text(text)
    if len(data) > LONGEST_REPLAY:
        raise UsageError(f"--steps takes at most {LONGEST_REPLAY:,} bytes. Give a shorter text.")
    engine = engine_of(tokenizer)
    steps = engine.stages.model.replay(_pre_tokens(engine, from_buffers(data, offsets))) if engine.stages else None
    if steps is None:
        raise _no_merges(tokenizer)
    return [{"step": step.title, "tokens": [visible_token(token) for token in step.tokens]} for step in steps]


def _pre_tokens(engine: Engine, texts: pa.Array) -> Iterator[bytes]:
    for words in engine.pre_tokens(texts):
        for start, end in itertools.pairwise(words.bounds):
            yield words.text[start:end].tobytes()


def _no_merges(tokenizer: Tokenizer) -> UsageError:
    return UsageError(f"{tokenizer.name} is not BPE that runs on the kernels, so it has no merges to show.")
