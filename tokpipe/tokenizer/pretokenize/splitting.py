"""The work of the byte-level pre-tokenizer. A pattern that cannot be compiled runs on Hugging Face's regex engine."""

import functools
import json
from collections.abc import Iterator

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import WORDS_PER_CALL, Words
from tokpipe.kernels.pretokenize.split import make_splitter, split_pretokens
from tokpipe.text.strings import StringBuffers
from tokpipe.tokenizer.alphabet import CHARACTERS
from tokpipe.tokenizer.formats.tokenizer_json import as_one_step, byte_level_step, split_step
from tokpipe.tokenizer.libraries.hugging_face import HuggingFace
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split
from tokpipe.tokenizer.stretches import Stretches, gather_stretches, splice

_SPACE = np.frombuffer(b" ", np.uint8)
_CONTINUES = 256  # added to a byte that is not the first of its pre-token


def add_prefix_space(segments: Stretches) -> Stretches:
    """Put a space before each segment that is not empty and does not start with one."""
    is_filled = segments.starts < segments.ends
    lacks_space = segments.data[segments.starts] != _SPACE
    places = segments.starts[is_filled & lacks_space]
    if not len(places):
        return segments
    spaces = Stretches(_SPACE, starts=np.zeros_like(places), ends=np.ones_like(places))
    return splice(segments, places, places, spaces)


def end_to_end(text: Stretches) -> StringBuffers:
    """Return some stretches with nothing between them. Their text is copied only if something is."""
    if not len(text.starts):
        return StringBuffers(text.data, np.zeros(1, np.int64))
    before_gaps = np.flatnonzero(text.ends[:-1] != text.starts[1:])
    if not len(before_gaps):
        return StringBuffers(text.data, np.append(text.starts, text.ends[-1]))
    run_starts = text.starts[np.append(0, before_gaps + 1)]
    run_ends = text.ends[np.append(before_gaps, -1)]
    data = gather_stretches(text.data, run_starts, run_ends)
    return StringBuffers(data, np.append(0, np.cumsum(text.ends - text.starts)))


def split_on_kernels(split: Split, data: Array, offsets: Array) -> Iterator[Words]:
    """Yield the pre-tokens of some segments, a limited number at a time. Each yield overwrites the one before."""
    splitter = make_splitter(*split)
    bounds = np.zeros(WORDS_PER_CALL + 1, np.int64)
    counts = np.ones(WORDS_PER_CALL, np.int64)
    segment = 0
    while segment < len(offsets) - 1:
        found, segment = split_pretokens(data, offsets, segment, bounds, splitter)
        yield Words(data, bounds[: found + 1], counts[:found])
        bounds[0] = bounds[found]  # where the next call goes on


def split_with_library(pattern: Pattern, data: Array, offsets: Array) -> Words:
    """Return the pre-tokens of some segments."""
    marked = _marking_tokenizer(pattern).encode_all(StringBuffers(data, offsets), np.dtype(np.uint16)).ids
    starts = np.flatnonzero(marked < _CONTINUES)
    text = padded(marked.astype(np.uint8))  # the cast drops the marks
    return Words(text, np.append(starts, len(marked)), np.ones(len(starts), np.int64))


@functools.cache
def _marking_tokenizer(pattern: Pattern) -> HuggingFace:
    """Return a tokenizer whose ids are a text's bytes, marked where they continue a pre-token.

    It is needed because tokenizers 1.0 cannot split without encoding.
    """
    first_bytes = {character: byte for byte, character in CHARACTERS.items()}
    later_bytes = {f"##{character}": byte + _CONTINUES for byte, character in CHARACTERS.items()}
    steps = [split_step(translate(pattern, "tokenizers"), pattern.keeps_rest), byte_level_step()]
    document: dict[str, object] = {
        "version": "1.0",
        "pre_tokenizer": as_one_step("pre_tokenizer", steps),
        "model": {"type": "BPE", "vocab": first_bytes | later_bytes, "merges": [], "continuing_subword_prefix": "##"},
        "added_tokens": [],
    }
    return HuggingFace(json.dumps(document).encode(), never_in_text=set())
