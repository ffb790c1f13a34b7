"""The Unicode normal forms, without Python for each text.

A kernel finds the few stretches that may change, and Python changes them all in one call. Characters that are newer
than Hugging Face's tables are in no such stretch, so Python's own Unicode version makes no difference.
"""

import functools
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.pretokenize.rewrite import BASE, COMBINING, INERT, UNSTABLE, find_unstable
from tokpipe.kernels.pretokenize.unicode import make_table
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.stretches import Stretches, character_numbers, gather_stretches, places_in, splice

_LONG_STRETCH = re.compile("(?<![^\0])[^\0]{200,}")  # from one NUL to the next
_BYTES_PER_UNSTABLE = 32  # a first guess at how rare the stretches that may change are


@dataclass(frozen=True)
class NormalForm(Normalizer):
    """One of NFC, NFKC, NFD and NFKD."""

    form: Literal["NFC", "NFKC", "NFD", "NFKD"]

    @property
    def decomposed_form(self) -> Literal["NFD", "NFKD"]:
        return "NFKD" if self.form in ("NFKC", "NFKD") else "NFD"

    @property
    def is_local(self) -> bool:
        return True

    def normalize(self, text: Stretches) -> Stretches:
        starts, ends = self._find_unstable(text)
        old = _join_with_nuls(text.data, starts, ends)
        old_text = old.tobytes().decode(errors="surrogateescape")
        new_text = self._change(old_text)
        if new_text == old_text:
            return text
        new = np.frombuffer(new_text.encode(errors="surrogateescape"), np.uint8)
        new_ends = np.flatnonzero(new == 0)
        new_starts = np.append(0, new_ends[:-1] + 1)
        origins = None
        if text.origins is not None:
            old_places = places_in(starts, ends + 1)
            character_places = old_places[np.flatnonzero(np.diff(character_numbers(old), prepend=-1))]
            sources = np.fromiter(self._sources(old_text, new_text), np.int64)
            origins = text.origins.take(character_places[sources], mode="clip")[character_numbers(new)]
        return splice(text, starts, ends, Stretches(new, new_starts, new_ends, origins))

    @functools.cached_property
    def _classes(self) -> Array:
        """By code point, as `find_unstable` takes them."""
        composing = {"base": BASE, "combining": COMBINING, "joining": UNSTABLE}
        rows = {"combining": COMBINING} if self.form == self.decomposed_form else composing
        return make_table(rows | {self.form.lower(): UNSTABLE}, INERT)

    def _find_unstable(self, text: Stretches) -> tuple[Array, Array]:
        """Return the starts and the ends of the stretches that may change."""
        edges = np.empty(0, np.int64)  # a start and an end in turn
        needed = 2 * (len(text.data) // _BYTES_PER_UNSTABLE)
        while needed > len(edges):
            edges = np.empty(needed, np.int64)
            needed = find_unstable(*text.for_kernels(), self._classes, edges)
        return edges[0:needed:2], edges[1:needed:2]

    def _change(self, stretches: str) -> str:
        """Normalize many stretches at once. Each ends in a NUL."""
        # Python would sort a long run of marks in quadratic time, so it gets those already sorted.
        presorted = _LONG_STRETCH.sub(lambda match: self._decompose(match[0])[0], stretches)
        return unicodedata.normalize(self.form, presorted)

    def _decompose(self, text: str) -> tuple[str, list[bool]]:
        """Decompose in O(n log n) time. Also return for each character whether it is the first of what it came from."""
        parts = [unicodedata.normalize(self.decomposed_form, character) for character in text]
        characters = "".join(parts)
        is_first = [place == 0 for part in parts for place in range(len(part))]
        combining_classes = np.fromiter(map(unicodedata.combining, characters), np.int64, len(characters))
        base_numbers = np.cumsum(combining_classes == 0)  # marks move only among those of the same base
        order = np.lexsort((combining_classes, base_numbers)).tolist()
        return "".join([characters[place] for place in order]), [is_first[place] for place in order]

    def _sources(self, old: str, new: str) -> Iterator[int]:
        """Yield for each new character the number of the old one that it stems from, as tokenizers has it.

        A new character uses up the next old one for each first part in it. With no such part, it goes with the last.
        """
        waiting: dict[str, deque[bool]] = defaultdict(deque)
        for character, is_first in zip(*self._decompose(old), strict=True):
            waiting[character].append(is_first)
        used = 0
        for character in new:
            firsts = sum(waiting[part].popleft() for part in unicodedata.normalize("NFD", character))
            yield used if firsts else max(used - 1, 0)
            used += firsts


def _join_with_nuls(data: Array, starts: Array, ends: Array) -> Array:
    """Return some stretches end to end, with a NUL after each. No stretch that may change holds one itself."""
    joined = gather_stretches(data, starts, ends + 1)[:-PADDING]
    joined[np.cumsum(ends + 1 - starts) - 1] = 0
    return joined
