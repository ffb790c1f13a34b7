"""Parsing a tokenizer.json without making Python objects of its merges, which would take most of the time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.parse.json_pairs import NO_PAIRS, read_pairs
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.text.strings import StringBuffers

_KEY = b'"merges"'
_START_OF_PAIRS = re.compile(rb"\s*:\s*\[(?=\s*\[)")
_STAND_IN = ["\0the scanned merges"]


@dataclass(frozen=True)
class ScannedMerges:
    """A list of pairs of names."""

    halves: StringBuffers

    def __len__(self) -> int:
        return len(self.halves.offsets) // 2

    def __iter__(self) -> Iterator[list[str]]:
        names = [name.decode() for name in self.halves.as_list()]
        return map(list, zip(names[::2], names[1::2], strict=True))


def parse_with_scanned_merges(content: bytes) -> tuple[Any, ScannedMerges] | None:
    """Return a file's value with no merges in its model, and those. None unless it is sound, with merges as pairs."""
    opening = _START_OF_PAIRS.match(content, content.rfind(_KEY) + len(_KEY))
    if opening is None:
        return None
    size = len(content) - opening.end()
    names = np.empty(size + PADDING, np.uint8)
    offsets = np.zeros(size // 2 + 3, np.int64)
    end, count = read_pairs(np.frombuffer(content, np.uint8), opening.end(), names, offsets)
    if end == NO_PAIRS or not is_utf8(names[: offsets[count]].data):
        return None
    try:
        document = json.loads(content[: opening.end() - 1] + json.dumps(_STAND_IN).encode() + content[end:])
        if document["model"]["merges"] != _STAND_IN:
            return None
    except (ValueError, RecursionError, LookupError, TypeError):  # parsing it whole tells what is wrong
        return None
    document["model"]["merges"] = []
    return document, ScannedMerges(StringBuffers(names, offsets[: count + 1]))
