"""Finding the words of a text, as a linguist would count them."""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from icu4py import icu_version
from icu4py.breakers import WordBreaker

from tokpipe.kernels.jit import Array

_SLAB = 1 << 19  # segments in memory at a time


_RUNS = re.compile(r"\s+|\S+")


def segmenter(method: str) -> str:
    return f"ICU {icu_version}" if method == "icu" else "white space"


def _segments(passages: Iterable[str], method: str) -> Iterator[str]:
    def one(passage: str) -> Iterable[str]:
        found = WordBreaker(passage, "") if method == "icu" else (match[0] for match in _RUNS.finditer(passage))
        return itertools.chain(found, [""])  # marks its end

    return itertools.chain.from_iterable(map(one, passages))


def _has_letter_or_digit(segments: pa.Array) -> Array:
    """Most that have one start with it. A pattern would take Arrow longer to compile than all this does."""
    found: Array = pc.utf8_is_alnum(pc.utf8_slice_codeunits(segments, 0, 1)).to_numpy(zero_copy_only=False)
    others = segments.filter(~found).to_pylist()
    characters = pa.array(set("".join(others)), pa.string())
    wanted = set(characters.filter(pc.utf8_is_alnum(characters)).to_pylist())
    found[~found] = [not wanted.isdisjoint(segment) for segment in others]
    return found


def find_words(passages: Iterable[str], method: str) -> Iterator[tuple[pa.Array, Array, Array, Array]]:
    """Distinct words, each with the space before it if it has one; and each occurrence's word, passage and place."""
    segments, after_space, passage, place = _segments(passages, method), False, 0, 0
    while slab := list(itertools.islice(segments, _SLAB)):
        coded = pa.array(slab, pa.large_string()).dictionary_encode()
        distinct, codes = coded.dictionary, coded.indices.to_numpy().astype(np.int64)
        ends_in_space = pc.ends_with(distinct, " ").to_numpy(zero_copy_only=False)[codes]
        forms = codes + len(distinct) * np.append(after_space, ends_in_space[:-1])
        if method == "icu":
            is_word = _has_letter_or_digit(distinct)
        else:
            is_word = np.array([bool(run.strip()) for run in distinct.to_pylist()])
        found, marks = np.flatnonzero(is_word[codes]), np.flatnonzero(codes == distinct.index("").as_py())
        owners, starts = np.searchsorted(marks, found), np.append(-place, marks + 1)
        used = np.bincount(forms[found], minlength=2 * len(distinct)) > 0
        words = pa.concat_arrays([distinct, pc.utf8_replace_slice(distinct, 0, 0, " ")]).filter(used)
        yield words, (np.cumsum(used) - 1)[forms[found]], passage + owners, found - starts[owners]
        after_space, passage, place = ends_in_space[-1], passage + len(marks), len(slab) - starts[-1]
