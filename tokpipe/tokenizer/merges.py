"""A tokenizer's merges: as a list, and replayed on a text."""

import itertools
from typing import Any, NamedTuple

import pyarrow as pa

from tokpipe.errors import UsageError
from tokpipe.text.showing import spell
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.model import Model
from tokpipe.tokenizer.models.bpe.encoder import merge_list
from tokpipe.tokenizer.pretokenize.pretokenizer import PreTokenizer

LONGEST_REPLAY = 2000  # bytes


def _model(tokenizer: Tokenizer) -> Model:
    if tokenizer._definition.model is None:
        raise UsageError(f"{tokenizer.name} is not byte-level BPE, so it has no merges to show.")
    return tokenizer._definition.model


class ShownMerge(NamedTuple):
    id: int
    left: str
    right: str


class MergeList(NamedTuple):
    merges: list[ShownMerge]
    total: int


def list_merges(tokenizer: Tokenizer, first: int | None = None) -> MergeList:
    rows, tokens = merge_list(_model(tokenizer)).tolist(), tokenizer._spellings.to_pylist()
    return MergeList([ShownMerge(c, spell(tokens[a]), spell(tokens[b])) for a, b, c in rows[:first]], len(rows))


def replay_merges(tokenizer: Tokenizer, text: str) -> list[dict[str, Any]]:
    """The text as bytes, and then after each merge that applies. Added tokens take no part."""
    if len(text.encode()) > LONGEST_REPLAY:
        raise UsageError(f"--steps takes at most {LONGEST_REPLAY:,} bytes. Give a shorter text.")
    model, spellings = _model(tokenizer), tokenizer._spellings.to_pylist()
    ranks = {(spellings[left], spellings[right]): k for k, (left, right, _) in enumerate(merge_list(model).tolist())}
    pieces = [
        [bytes([byte]) for byte in words.text[start:end].tolist() if model.byte_ids[byte] >= 0]
        for words in PreTokenizer(model).pieces(pa.array([text], pa.large_string()))
        for start, end in itertools.pairwise(words.bounds)
    ]
    steps: list[dict[str, Any]] = []

    def note(step: str) -> None:
        if steps and steps[-1]["step"] == step:  # the same merge, at one more place
            steps.pop()
        steps.append({"step": step, "tokens": [spell(token) for piece in pieces for token in piece]})

    note("Bytes")
    while found := [
        (ranks[pair], p, k)
        for p, piece in enumerate(pieces)
        for k, pair in enumerate(itertools.pairwise(piece))
        if pair in ranks
    ]:
        rank, p, k = min(found)
        left, right = pieces[p][k : k + 2]
        pieces[p][k : k + 2] = [left + right]
        note(f"Merge {rank + 1:,}: {spell(left)} + {spell(right)}")
    entries = {spellings[number] for number in model.entries.tolist()} if model.whole_pieces else set()
    for piece in (piece for piece in pieces if len(piece) > 1 and b"".join(piece) in entries):
        piece[:] = [b"".join(piece)]
        note("Whole words that the vocabulary has")
    return steps
