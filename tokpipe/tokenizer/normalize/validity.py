"""Making text valid UTF-8, which is all that other libraries take."""

import re

import numpy as np

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, is_utf8
from tokpipe.tokenizer.stretches import Stretches

_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")


def as_valid_text(data: bytes) -> str:
    """Decode UTF-8. A lone surrogate becomes one U+FFFD, and not one for each of its bytes."""
    return _SURROGATE.sub(b"\xff", data).decode(errors="replace")


def as_valid_utf8(texts: Stretches) -> Stretches:
    """Return whole texts that lie end to end as `as_valid_text` reads them. A surrogate keeps its size and origin."""
    if not len(texts.starts) or _are_utf8(texts):
        return texts
    ranges = zip(texts.starts.tolist(), texts.ends.tolist(), strict=True)
    mended = [as_valid_text(texts.data[start:end].tobytes()).encode() for start, end in ranges]
    bounds = np.cumsum([0, *map(len, mended)])
    return Stretches(padded(b"".join(mended)), bounds[:-1], bounds[1:], texts.origins)


def _are_utf8(texts: Stretches) -> bool:
    first_bytes = texts.data[texts.starts[texts.starts < texts.ends]]
    starts_within_character = (first_bytes >= FIRST_CONTINUATION) & (first_bytes <= LAST_CONTINUATION)
    return is_utf8(texts.data[texts.starts[0] : texts.ends[-1]].data) and not starts_within_character.any()
