"""Guessing the language of documents that have no label."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.extras import require

UNKNOWN_LANGUAGE = "und"
START = 1000  # characters of a document that are looked at


@functools.cache
def detector() -> Any:
    module = require("py3langid", "detect", "--detect-lang")
    module.classify("")  # loads the model, before any worker is forked
    return module


def guess_languages(texts: pa.Array, langs: pa.Array) -> tuple[pa.Array, NDArray[np.bool_]]:
    """The labels with the unknown ones guessed, and which those are. Text without letters stays unknown."""
    starts = pc.utf8_slice_codeunits(texts, 0, START)
    wanted = pc.and_(pc.equal(langs, UNKNOWN_LANGUAGE), pc.match_substring_regex(starts, r"\pL"))
    guesses = [detector().classify(start)[0] for start in starts.filter(wanted).to_pylist()]
    return pc.replace_with_mask(langs, wanted, pa.array(guesses, langs.type)), wanted.to_numpy(zero_copy_only=False)
