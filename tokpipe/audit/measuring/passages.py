"""Which text the word metrics come from.

A language's documents, end to end, are one stream of bytes. A language within its budget is taken whole. Any
other is cut into equal stretches, and one passage is taken from a seeded place in each. So every byte is as
likely to be drawn as any other, and the draw does not depend on how the corpus is cut into blocks.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from tokpipe.audit.measuring.documents import DocumentSizes
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.settings.auditing import COUNTED_WHOLE, LEAST_WORD_SAMPLE, SHARED_WORD_SAMPLE, WordCounting
from tokpipe.text.arrays import label_masks

# Text varies more between documents than within one, so many short passages beat a few long ones.
_PASSAGE_SIZE = 1000
_REACH = 200  # bytes that a passage's edge may move to find the end of a word
_WORD_END = re.compile(rb"(?<=\S)\s|\xe3\x80[\x81\x82]|\xef\xbc\x8c")  # white space, or a CJK comma or stop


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


class Ranges(NamedTuple):
    """Where passages lie in a language's stream of bytes, in order."""

    starts: Array
    ends: Array

    def within(self, offset: int, size: int) -> "Ranges":
        """Return the ranges that overlap a stretch of the stream, counted from the start of that stretch."""
        first = np.searchsorted(self.ends, offset, "right")
        past = np.searchsorted(self.starts, offset + size)
        return Ranges(self.starts[first:past] - offset, self.ends[first:past] - offset)


def draw_passages(counted: TokenCounts, settings: WordCounting) -> dict[Block, dict[str, Ranges]]:
    """Return the passages of each block that has any, by language, as ranges in the block's own streams."""
    budget = word_budget(settings, len(counted.totals))
    drawn = {lang: _draw(lang, total.bytes, budget, settings.seed) for lang, total in counted.totals.items()}
    bytes_before = dict.fromkeys(drawn, 0)
    by_block: dict[Block, dict[str, Ranges]] = {}
    for block, totals in counted.blocks.items():
        for lang, total in totals.items():
            ranges = drawn[lang].within(bytes_before[lang], total.bytes)
            if len(ranges.starts):
                by_block.setdefault(block, {})[lang] = ranges
            bytes_before[lang] += total.bytes
    return by_block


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


class SampledDocument(NamedTuple):
    """A document that passages overlap."""

    lang: str
    row: int
    size: int  # in its source
    ranges: list[range]  # of its bytes, one for each passage

    def cut_passages(self, text: bytes) -> list[bytes]:
        """Return the passages of the document's text, with their edges moved to the ends of words."""
        if self.ranges == [range(self.size)]:  # as in all of a small language
            return [text]
        return [text[self._edge(text, drawn.start) : self._edge(text, drawn.stop)] for drawn in self.ranges]

    def _edge(self, text: bytes, place_in_source: int) -> int:
        # A document that was decoded from ids may have another size than its source had.
        return _next_word_end(text, place_in_source * len(text) // self.size)


class DocumentFinder:
    """Follows one block's documents in order, and finds those that its passages overlap."""

    def __init__(self, passages: dict[str, Ranges]) -> None:
        self._passages = passages
        self._bytes_before = dict.fromkeys(passages, 0)

    def find(self, documents: DocumentSizes) -> Iterator[SampledDocument]:
        """Yield the sampled ones among the block's next documents."""
        for lang, is_lang in label_masks(documents.langs):
            if lang in self._passages:
                rows = np.flatnonzero(is_lang)
                yield from self._find_in_language(lang, rows, documents.sizes[rows])

    def _find_in_language(self, lang: str, rows: Array, sizes: Array) -> Iterator[SampledDocument]:
        ends = self._bytes_before[lang] + np.cumsum(sizes)
        starts = ends - sizes
        self._bytes_before[lang] = int(ends[-1])
        # A document overlaps the passages from its `first` up to its `past`.
        passages = self._passages[lang]
        first = passages.ends.searchsorted(starts, "right")
        past = passages.starts.searchsorted(ends)
        for document in np.flatnonzero(first < past).tolist():
            start = starts.item(document)
            size = sizes.item(document)
            ranges = [
                range(max(0, passages.starts.item(passage) - start), min(size, passages.ends.item(passage) - start))
                for passage in range(first.item(document), past.item(document))
            ]
            yield SampledDocument(lang, rows.item(document), size, ranges)


def _next_word_end(text: bytes, place: int) -> int:
    """Return the first end of a word from a place on. If none is within reach, return the first end of a character."""
    if not 0 < place < len(text):
        return place
    if match := _WORD_END.search(text, place, place + _REACH):
        return match.start()
    if place + _REACH >= len(text):
        return len(text)
    while _continues_character(text[place]):
        place += 1
    return place


def _continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80
