"""Text as the pieces that merges apply to. A pattern that the kernels lack runs on Hugging Face's regex engine."""

import functools
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tokpipe.kernels.bpe_encode.encode import NO_TOKEN, Segments
from tokpipe.kernels.count.words import STEP, Words
from tokpipe.kernels.pretokenize.split import make_splitter, split_pieces
from tokpipe.kernels.simd import padded
from tokpipe.text.arrays import buffers, from_buffers
from tokpipe.tokenizer.alphabet import CHARACTERS
from tokpipe.tokenizer.formats.hugging_face_writer import split_step
from tokpipe.tokenizer.libraries import HuggingFace, encode_with
from tokpipe.tokenizer.model import Model
from tokpipe.tokenizer.normalize import gathered
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.pretokenize.segments import Segmenter
from tokpipe.tokenizer.pretokenize.splits import Pattern


@functools.cache
def marker(pattern: Pattern) -> HuggingFace:
    """tokenizers 1.0 cannot split without encoding. This model's ids are the bytes, plus 256 inside a piece."""
    vocab = {prefix + name: byte + 256 * bool(prefix) for prefix in ("", "##") for byte, name in CHARACTERS.items()}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    steps = [split_step(translate(pattern, "tokenizers"), pattern.keeps_rest), byte_level]
    model = {"type": "BPE", "vocab": vocab, "merges": [], "continuing_subword_prefix": "##"}
    document = {"version": "1.0", "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}, "model": model}
    return HuggingFace(json.dumps(document | {"added_tokens": []}).encode(), set())


class PreTokenizer:
    def __init__(self, model: Model) -> None:
        self._split, self._segmenter = model.split, Segmenter(model, allow_special=False)

    def pieces(self, texts: pa.Array) -> Iterator[Words]:
        """In order, each with a count of 1, and without the added tokens. Each lot is gone when the next comes."""
        data, offsets = buffers(texts)
        segments = Segments(offsets[:-1], offsets[1:], np.full(len(texts), NO_TOKEN))
        text, (starts, ends, _), _ = self._segmenter.prepare(padded(data), segments, np.arange(len(offsets)))
        if len(starts) > len(texts):
            text = gathered(text, starts, ends)
        offsets = np.append(0, np.cumsum(ends - starts))
        if isinstance(self._split, Pattern):
            ids, _ = encode_with(marker(self._split), from_buffers(text, offsets), False, ([], []), np.uint16)
            bounds = np.append(np.flatnonzero(ids < 256), len(ids))
            yield Words(padded(ids.astype(np.uint8)), bounds, np.ones(len(bounds) - 1, np.int64))
            return
        bounds, ones, document = np.zeros(STEP + 1, np.int64), np.ones(STEP, np.int64), 0
        while document < len(starts):
            found, document = split_pieces(text, offsets, document, bounds, make_splitter(*self._split))
            yield Words(text, bounds[: found + 1], ones[:found])
            bounds[0] = bounds[found]
