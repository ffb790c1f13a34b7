"""The keys by which the translations in a parallel corpus find each other."""

import functools
import re

import pyarrow as pa

from tokpipe.corpus.batches import Batch
from tokpipe.settings.auditing import BY_LINE


def alignment_keys(batch: Batch, aligned_by: str) -> pa.Array:
    """The ids; or the line, with the file's name less its language, so that dev and devtest stay apart."""
    if aligned_by != BY_LINE:
        return batch.id
    rows = zip(batch.source.to_pylist(), batch.lang.to_pylist(), batch.position.tolist(), strict=True)
    return pa.array([f"{_without(source, lang)}:{line}" for source, lang, line in rows], pa.large_string())


@functools.cache
def _without(source: str, lang: str) -> str:
    """Only where the label stands alone: `de` is also in `devtest`."""
    return re.sub(rf"(?<![^\W_]){re.escape(lang)}(?![^\W_])", "*", source)
