"""Normalizers that agree with Hugging Face's on every character.

A kernel finds the spans that may change, and Python changes them all in one call. Characters that are newer than
Hugging Face's tables are in no span, so Python's own Unicode version makes no difference.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array
from tokpipe.kernels.pretokenize.rewrite import BASE, COMBINING, INERT, UNSTABLE, find_unstable, gather
from tokpipe.kernels.pretokenize.unicode import make_table, shipped_rows
from tokpipe.kernels.simd import PADDING, padded

_LONG_SPAN = re.compile("(?<![^\0])[^\0]{200,}")


class Text(NamedTuple):
    """Stretches of a padded buffer, in order."""

    data: Array
    starts: Array
    ends: Array


def normalize(text: Text, names: Sequence[str]) -> Text:
    for name in names:
        text = _apply(text, *_normalizer(name))
    return text


def normalize_string(text: str, names: Sequence[str]) -> str:
    encoded = text.encode()
    data, _, ends = normalize(Text(padded(encoded), np.array([0]), np.array([len(encoded)])), names)
    return data[: ends[0]].tobytes().decode()


@functools.cache
def _normalizer(name: str) -> tuple[Array, Callable[[str], str]]:
    if name in ("nfc", "nfkc"):
        classes = make_table({"base": BASE, "combining": COMBINING, "joining": UNSTABLE, name: UNSTABLE}, INERT)
        return classes, functools.partial(_compose, "C" if name == "nfc" else "KC")
    classes = make_table({"cased" if name == "lowercase" else "punctuation": UNSTABLE}, INERT)
    points = np.flatnonzero(classes == UNSTABLE).tolist()
    lowered = ("".join(chr(int(point, 16)) for point in item.split("+")) for item in shipped_rows()["lowered"])
    table = dict(zip(points, lowered, strict=True)) if name == "lowercase" else dict.fromkeys(points, "")
    return classes, lambda spans: spans.translate(table)


def _compose(form: Literal["C", "KC"], spans: str) -> str:
    def ordered(span: re.Match[str]) -> str:
        """Python would sort a long run of marks in quadratic time."""
        parts = "".join(unicodedata.normalize("NFD" if form == "C" else "NFKD", one) for one in span[0])
        ranks = np.fromiter(map(unicodedata.combining, parts), np.int64, len(parts))
        return "".join(map(parts.__getitem__, np.lexsort((ranks, np.cumsum(ranks == 0))).tolist()))

    return unicodedata.normalize("NFC" if form == "C" else "NFKC", _LONG_SPAN.sub(ordered, spans))


def _apply(text: Text, classes: Array, change: Callable[[str], str]) -> Text:
    spans, needed = np.empty(0, np.int64), 2 * (len(text.data) // 32)
    while needed > len(spans):
        spans = np.empty(needed, np.int64)
        needed = find_unstable(*text, classes, bool((classes[:0x80] < COMBINING).all()), spans)
    starts, ends = spans[0:needed:2], spans[1:needed:2]
    old = gathered(text.data, starts, ends + 1)[:-PADDING]
    old[np.cumsum(ends + 1 - starts) - 1] = 0  # no span holds a zero byte
    new = np.frombuffer(
        change(old.tobytes().decode(errors="surrogateescape")).encode(errors="surrogateescape"), np.uint8
    )
    if np.array_equal(old, new):
        return text
    new_ends = np.flatnonzero(new == 0)
    return splice(text, starts, ends, Text(new, np.append(0, new_ends[:-1] + 1), new_ends))


def splice(text: Text, starts: Array, ends: Array, new: Text) -> Text:
    """With a stretch of `new` in place of each span. A span, even an empty one, begins inside a stretch."""
    size = int(text.ends[-1])
    kept_starts, kept_ends = np.append(0, ends), np.append(starts, size)
    places = np.arange(1, len(starts) + 1)
    from_, to = np.insert(kept_starts, places, new.starts + size), np.insert(kept_ends, places, new.ends + size)
    shifts = np.append(0, np.cumsum((new.ends - new.starts) - (ends - starts)))
    moved = (edges + shifts[np.searchsorted(starts, edges)] for edges in text[1:])
    return Text(gathered(np.append(text.data[:size], new.data), from_, to), *moved)


def gathered(data: Array, starts: Array, ends: Array) -> Array:
    out = np.zeros(int((ends - starts).sum()) + PADDING, np.uint8)
    gather(data, np.ascontiguousarray(starts), np.ascontiguousarray(ends), out)
    return out
