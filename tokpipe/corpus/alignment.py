"""The keys by which the translations in a parallel corpus find each other."""

import functools
import re

import pyarrow as pa

from tokpipe.corpus.batches import Batch
from tokpipe.settings.auditing import BY_LINE

_LETTER_OR_DIGIT = r"[^\W_]"


def alignment_keys(batch: Batch, aligned_by: str) -> pa.Array:
    """Return a key for each document that its translations share: its id, or its line.

    A line's key includes its file's name less the language, so that FLORES's dev and devtest stay apart.
    """
    if aligned_by != BY_LINE:
        return batch.id
    rows = zip(batch.source.to_pylist(), batch.lang.to_pylist(), batch.position.tolist(), strict=True)
    keys = [f"{_mask_language(source, lang)}:{line}" for source, lang, line in rows]
    return pa.array(keys, pa.large_string())


@functools.cache
def _mask_language(source: str, lang: str) -> str:
    """Return a file's name with a * for the label, but only where that stands alone: `de` is also in `devtest`."""
    return re.sub(rf"(?<!{_LETTER_OR_DIGIT}){re.escape(lang)}(?!{_LETTER_OR_DIGIT})", "*", source)
