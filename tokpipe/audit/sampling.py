"""Which text the word metrics come from.

A language's documents, end to end, are one stream of bytes. A language within its budget is taken whole. Any
other is cut into equal stretches, and one passage is taken from a seeded place in each. So every byte is as
likely to be drawn as any other, and the draw does not depend on how the corpus is cut into blocks.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from tokpipe.kernels.jit import Array
from tokpipe.settings import WordCounting
from tokpipe.settings.sizes import MB

SHARED_BUDGET, LEAST_BUDGET = 5 * MB, MB // 4
TAKEN_WHOLE = MB  # by default, so that parallel test sets are counted exactly
PASSAGE = 1000  # text varies more between documents than within one, so many short passages beat a few long ones
REACH = 200  # bytes that a passage's edge may move to find the end of a word
_WORD_END = re.compile(rb"(?<=\S)\s|\xe3\x80[\x81\x82]|\xef\xbc\x8c")  # white space, or a CJK comma or stop


class Windows(NamedTuple):
    starts: Array
    ends: Array


class Budget(NamedTuple):
    """In bytes, for each language."""

    word_sample: int
    whole_up_to: int


def budget(settings: WordCounting, languages: int) -> Budget:
    share = max(LEAST_BUDGET, SHARED_BUDGET // max(1, languages))
    return Budget(settings.word_sample or share, settings.word_sample or max(share, TAKEN_WHOLE))


def _draw(lang: str, size: int, allowed: Budget, seed: int) -> Windows:
    if size <= allowed.whole_up_to:
        return Windows(np.array([0]), np.array([size]))
    passage = min(PASSAGE, allowed.word_sample)
    edges = np.linspace(0, size, allowed.word_sample // passage + 1).astype(np.int64)
    # A bit generator's raw output is the one thing that NumPy keeps the same in every version.
    raw = np.random.PCG64([seed, xxhash.xxh64_intdigest(lang.encode())]).random_raw(len(edges) - 1)
    starts = edges[:-1] + (raw >> np.uint64(1)).astype(np.int64) % np.maximum(1, np.diff(edges) - passage + 1)
    return Windows(starts, starts + passage)


def share_out(blocks: Sequence[Mapping[str, int]], settings: WordCounting) -> list[dict[str, Windows]]:
    """From each block's bytes per language, in document order, the windows in each block's own streams."""
    sizes: dict[str, int] = {}
    for block in blocks:
        for lang, size in block.items():
            sizes[lang] = sizes.get(lang, 0) + size
    drawn = {lang: _draw(lang, size, budget(settings, len(sizes)), settings.seed) for lang, size in sizes.items()}
    passed = dict.fromkeys(sizes, 0)
    shares: list[dict[str, Windows]] = []
    for block in blocks:
        shares.append({})
        for lang, size in block.items():
            (starts, ends), offset = drawn[lang], passed[lang]
            inside = slice(np.searchsorted(ends, offset, "right"), np.searchsorted(starts, offset + size))
            if inside.start < inside.stop:
                shares[-1][lang] = Windows(starts[inside] - offset, ends[inside] - offset)
            passed[lang] += size
    return shares


class Hit(NamedTuple):
    lang: str
    row: int
    start: int
    end: int
    size: int  # of the whole document

    def passage(self, document: bytes) -> bytes:
        """A document that was decoded from ids may have another size than its source had."""
        start, end = (_edge(document, place * len(document) // self.size) for place in (self.start, self.end))
        return document[start:end]


@dataclass
class Cursor:
    """Follows one block's documents and tells which of them its windows touch."""

    windows: dict[str, Windows]

    def __post_init__(self) -> None:
        self._passed = dict.fromkeys(self.windows, 0)

    def hits(self, langs: pa.Array, sizes: Array) -> Iterator[Hit]:
        coded = langs.dictionary_encode()
        codes = coded.indices.to_numpy()
        for code, lang in enumerate(coded.dictionary.to_pylist()):
            if lang not in self.windows:
                continue
            rows = np.flatnonzero(codes == code)
            ends = self._passed[lang] + np.cumsum(sizes[rows])
            starts, windows = ends - sizes[rows], self.windows[lang]
            self._passed[lang] = int(ends[-1])
            firsts, lasts = windows.ends.searchsorted(starts, "right"), windows.starts.searchsorted(ends)
            touched = np.array([rows, starts, ends, firsts, lasts]).T[firsts < lasts]
            for row, start, end, first, last in touched.tolist():
                for w in range(first, last):
                    low, high = max(windows.starts.item(w), start), min(windows.ends.item(w), end)
                    yield Hit(lang, row, low - start, high - start, end - start)


def _edge(document: bytes, place: int) -> int:
    if not 0 < place < len(document):
        return place
    if match := _WORD_END.search(document, place, place + REACH):
        return match.start()
    if place + REACH >= len(document):
        return len(document)
    while document[place] & 0xC0 == 0x80:
        place += 1
    return place
