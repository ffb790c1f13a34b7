"""The Unicode normal forms NFC and NFKC."""

import functools
import re
import unicodedata
from typing import Literal

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.pretokenize.rewrite import BASE, COMBINING, INERT, UNSTABLE
from tokpipe.kernels.pretokenize.unicode import make_table
from tokpipe.tokenizer.normalize.rewriting import Rule

_LONG_STRETCH = re.compile("(?<![^\0])[^\0]{200,}")  # from one NUL to the next


def nfc() -> Rule:
    return Rule(_classes("nfc"), functools.partial(_compose, "NFC", "NFD"))


def nfkc() -> Rule:
    return Rule(_classes("nfkc"), functools.partial(_compose, "NFKC", "NFKD"))


def _classes(changed_by_form: str) -> Array:
    return make_table({"base": BASE, "combining": COMBINING, "joining": UNSTABLE, changed_by_form: UNSTABLE}, INERT)


def _compose(form: Literal["NFC", "NFKC"], decomposed_form: Literal["NFD", "NFKD"], stretches: str) -> str:
    # Python would sort a long run of marks in quadratic time, so it gets those already sorted.
    presorted = _LONG_STRETCH.sub(lambda match: _decompose(decomposed_form, match[0]), stretches)
    return unicodedata.normalize(form, presorted)


def _decompose(form: Literal["NFD", "NFKD"], text: str) -> str:
    """Do as `unicodedata.normalize` does, in O(n log n) time."""
    characters = "".join(unicodedata.normalize(form, character) for character in text)
    combining_classes = np.fromiter(map(unicodedata.combining, characters), np.int64, len(characters))
    base_numbers = np.cumsum(combining_classes == 0)  # marks move only among those of the same base
    order = np.lexsort((combining_classes, base_numbers))
    return "".join([characters[place] for place in order.tolist()])
