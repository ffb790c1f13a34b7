"""Which text the word metrics come from.

A language's documents, end to end, are one stream of bytes. A language within its budget is taken whole. Any
other is cut into equal stretches, and one passage is taken from a seeded place in each. So every byte is as
likely to be drawn as any other, and the draw does not depend on how the corpus is cut into blocks.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from tokpipe.audit.measuring.documents import Documents, DocumentSizes, Sampled
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.text.passages import REACH, Ranges, cut_at_word_ends
from tokpipe.settings.auditing import COUNTED_WHOLE, LEAST_WORD_SAMPLE, SHARED_WORD_SAMPLE, WordCounting
from tokpipe.text.arrays import from_buffers
from tokpipe.text.labels import LabelNumbers, group_rows

# Text varies more between documents than within one, so many short passages beat a few long ones.
_PASSAGE_SIZE = 1000


class Budget(NamedTuple):
    """How much of each language is sampled, in bytes."""

    word_sample: int
    whole_up_to: int  # a language of up to this size is taken whole


def word_budget(settings: WordCounting, languages: int) -> Budget:
    """Return the budget of each language, in a text that has this many."""
    if settings.word_sample:
        return Budget(settings.word_sample, whole_up_to=settings.word_sample)
    share = max(LEAST_WORD_SAMPLE, SHARED_WORD_SAMPLE // max(1, languages))
    return Budget(share, whole_up_to=max(share, COUNTED_WHOLE))


class Draw(NamedTuple):
    """Where the passages lie, if the languages' streams follow each other."""

    langs: list[str]  # in that order, which numbers them
    passages: Ranges
    # For each block that has passages, and first for those with the most: where it starts in each of its languages.
    blocks: dict[Block, dict[str, int]]


def draw_passages(counted: TokenCounts, settings: WordCounting) -> Draw:
    """Draw the passages of a text that has been counted."""
    budget = word_budget(settings, len(counted.totals))
    places = {}
    drawn = []
    size = 0
    for lang, total in counted.totals.items():
        places[lang] = size
        drawn.append(np.add(_draw(lang, total.bytes, budget, settings.seed), size))
        size += total.bytes
    passages = Ranges(*np.concatenate([np.zeros((2, 0), np.int64), *drawn], axis=1))

    drawn_before = np.append(0, np.cumsum(passages.ends - passages.starts))
    starts_by_block = {}
    drawn_by_block = {}
    for block, totals in counted.blocks.items():
        starts = {lang: places[lang] for lang in totals}
        for lang, total in totals.items():
            places[lang] += total.bytes
        first, past = _overlapping(passages, list(starts.values()), [places[lang] for lang in totals])
        if (first < past).any():
            starts_by_block[block] = starts
            drawn_by_block[block] = (drawn_before[past] - drawn_before[first]).sum()
    most_first = sorted(drawn_by_block, key=lambda block: -drawn_by_block[block])
    return Draw(list(counted.totals), passages, {block: starts_by_block[block] for block in most_first})


def _overlapping(passages: Ranges, starts: Array | list[int], ends: Array | list[int]) -> tuple[Array, Array]:
    """Return for some stretches of the stream the first passage that overlaps each, and the one past the last."""
    return passages.ends.searchsorted(starts, "right"), passages.starts.searchsorted(ends)


def _draw(lang: str, size: int, budget: Budget, seed: int) -> Ranges:
    """Return the passages of a language that has `size` bytes in all."""
    if size <= budget.whole_up_to:
        return Ranges(np.array([0]), np.array([size]))
    passage_size = min(_PASSAGE_SIZE, budget.word_sample)
    count = budget.word_sample // passage_size
    stretch_edges = np.linspace(0, size, count + 1).astype(np.int64)
    possible_starts = np.maximum(1, np.diff(stretch_edges) - passage_size + 1)
    # A bit generator's raw output is the one thing that NumPy keeps the same in every version.
    generator = np.random.PCG64([seed, xxhash.xxh64_intdigest(lang.encode())])
    random_numbers = (generator.random_raw(count) >> np.uint64(1)).astype(np.int64)
    starts = stretch_edges[:-1] + random_numbers % possible_starts
    return Ranges(starts, starts + passage_size)


class DocumentFinder:
    """Follows one block's documents in order, and finds those that its passages overlap."""

    def __init__(self, draw: Draw, block: Block) -> None:
        self._passages = draw.passages
        self._labels = LabelNumbers()
        self._labels.of(draw.langs)
        starts = draw.blocks.get(block, {})
        self._places = np.zeros(len(draw.langs), np.int64)  # of each language's next document
        self._places[self._labels.of(starts)] = list(starts.values())

    def find(self, documents: DocumentSizes) -> Sampled:
        """Return the sampled ones among the block's next documents."""
        numbers = self._labels.of_column(documents.langs)
        rows = np.flatnonzero(numbers < len(self._places))  # any other language was not chosen
        rows = rows[group_rows(numbers[rows]).rows]
        langs = numbers[rows]
        sizes = documents.sizes[rows].astype(np.int64)
        bytes_before = np.cumsum(sizes) - sizes
        starts = self._places[langs] + bytes_before - bytes_before[langs.searchsorted(langs)]
        np.add.at(self._places, langs, sizes)

        first, past = _overlapping(self._passages, starts, starts + sizes)
        is_sampled = first < past
        counts = (past - first)[is_sampled]
        bounds = np.append(0, np.cumsum(counts))
        passages = np.arange(bounds[-1]) + np.repeat(first[is_sampled] - bounds[:-1], counts)
        document_starts = np.repeat(starts[is_sampled], counts)
        document_sizes = np.repeat(sizes[is_sampled], counts)
        drawn = Ranges._make((edges[passages] - document_starts).clip(0, document_sizes) for edges in self._passages)
        return Sampled(rows[is_sampled], langs[is_sampled], sizes[is_sampled], bounds, drawn)


def cut_passages(documents: Documents, sampled: Sampled) -> tuple[pa.Array, Array]:
    """Return the passages, with their edges moved to the ends of words, and the size of each document's text."""
    windows, text_sizes = documents.windows(sampled)
    # A document that was decoded from ids may have another size than its source had.
    sizes = sampled.by_passage(text_sizes)
    drawn = Ranges._make(edges * sizes // sampled.by_passage(sampled.sizes) for edges in sampled.drawn)
    text = np.empty((drawn.ends - drawn.starts + REACH).sum() + PADDING, np.uint8)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    cut_at_word_ends(windows, drawn, sizes, text, offsets)
    return from_buffers(text, offsets), text_sizes
