"""Splitting by any pattern, on Hugging Face's regex engine."""

import functools
import json
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.tokenizer.alphabet import CHARACTERS
from tokpipe.tokenizer.arrays import buffers
from tokpipe.tokenizer.dialects import translate
from tokpipe.tokenizer.formats.hugging_face_writer import split_step
from tokpipe.tokenizer.libraries import HuggingFace, encode_with
from tokpipe.tokenizer.splits import Pattern


@functools.cache
def marker(pattern: Pattern) -> HuggingFace:
    """tokenizers 1.0 cannot split without encoding. This model's ids are the bytes, plus 256 inside a piece."""
    vocab = {prefix + name: byte + 256 * bool(prefix) for prefix in ("", "##") for byte, name in CHARACTERS.items()}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    steps = [split_step(translate(pattern, "tokenizers"), pattern.keeps_rest), byte_level]
    model = {"type": "BPE", "vocab": vocab, "merges": [], "continuing_subword_prefix": "##"}
    document = {"version": "1.0", "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}, "model": model}
    return HuggingFace(json.dumps(document | {"added_tokens": []}).encode(), set())


def split_by(pattern: Pattern, texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """The bytes of all pieces, and their bounds."""
    if not len(texts):
        return buffers(texts)
    ids, _ = encode_with(marker(pattern), texts, False, ([], []), np.uint16)
    return ids.astype(np.uint8), np.append(np.flatnonzero(ids < 256), len(ids))
