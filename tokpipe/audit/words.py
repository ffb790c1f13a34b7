"""Finding words, and what each costs when it is encoded alone."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from icu4py import icu_version
from icu4py.breakers import WordBreaker

from tokpipe.audit.sampling import Hit
from tokpipe.kernels.jit import Array
from tokpipe.tokenizer import Tokenizer

# A row of sums; the last two come once for each tokenizer.
SAMPLED_BYTES, WORDS, WORD_TOKENS, CONTINUED = range(4)
_SLAB = 1 << 19  # segments in memory at a time
_RUNS = re.compile(r"\s+|\S+")


def segmenter(method: str) -> str:
    return f"ICU {icu_version}" if method == "icu" else "white space"


def _segments(passages: Iterable[str], method: str) -> Iterator[str]:
    def one(passage: str) -> Iterable[str]:
        found = WordBreaker(passage, "") if method == "icu" else (match[0] for match in _RUNS.finditer(passage))
        return itertools.chain(found, [""])  # so that a last space is not taken for the next passage's

    return itertools.chain.from_iterable(map(one, passages))


def count_words(passages: Iterable[str], method: str) -> Iterator[tuple[pa.Array, Array]]:
    """Distinct words, each with the space before it if it has one, and how often they occur."""
    segments, after_space = _segments(passages, method), False
    while slab := list(itertools.islice(segments, _SLAB)):
        coded = pa.array(slab, pa.large_string()).dictionary_encode()
        distinct, codes = coded.dictionary, coded.indices.to_numpy().astype(np.int64)
        ends_in_space = pc.ends_with(distinct, " ").to_numpy(zero_copy_only=False)[codes]
        spaced = np.concatenate([[after_space], ends_in_space[:-1]])
        after_space = ends_in_space[-1]
        if method == "icu":
            is_word = pc.match_substring_regex(distinct, r"[\pL\pN]").to_numpy(zero_copy_only=False)
        else:
            is_word = np.array([bool(run.strip()) for run in distinct.to_pylist()])
        counts = np.bincount(codes + len(distinct) * spaced, minlength=2 * len(distinct)) * np.tile(is_word, 2)
        words = pa.concat_arrays([distinct, pc.utf8_replace_slice(distinct, 0, 0, " ")])
        yield words.filter(counts > 0), counts[counts > 0]


def measure_words(
    hits: Iterable[Hit], document: Callable[[int], bytes], method: str, tokenizers: Sequence[Tokenizer]
) -> dict[str, Array]:
    """A row of sums for each language. The hits come by language, then by row."""
    rows = {}
    for lang, of_language in itertools.groupby(hits, lambda hit: hit.lang):
        passages: list[bytes] = []
        row = rows[lang] = np.zeros(WORD_TOKENS + 2 * len(tokenizers), np.int64)
        for number, of_document in itertools.groupby(of_language, lambda hit: hit.row):
            text, found = document(number), list(of_document)
            passages += (hit.passage(text) for hit in found)
            taken = sum(map(len, passages[-len(found) :]))
            row[SAMPLED_BYTES] += taken * found[0].size // len(text) if text else sum(h.end - h.start for h in found)
        for words, counts in count_words(map(bytes.decode, passages), method):
            row[WORDS] += counts.sum()
            for k, tokenizer in enumerate(tokenizers):
                lengths = np.diff(tokenizer._encode(words)[1])
                row[WORD_TOKENS + 2 * k] += lengths @ counts
                row[CONTINUED + 2 * k] += counts[lengths > 1].sum()
    return rows
