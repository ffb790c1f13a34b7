"""The normalizers that replace each character on its own."""

import numpy as np

from tokpipe.kernels.pretokenize.rewrite import INERT, UNSTABLE
from tokpipe.kernels.pretokenize.unicode import make_table, shipped_rows
from tokpipe.tokenizer.normalize.rewriting import Rule


def lowercase() -> Rule:
    classes = make_table({"cased": UNSTABLE}, INERT)
    cased = np.flatnonzero(classes == UNSTABLE).tolist()
    lowered = map(_parse_code_points, shipped_rows()["lowered"])  # one for each cased character, in order
    replacements = dict(zip(cased, lowered, strict=True))
    return Rule(classes, lambda stretches: stretches.translate(replacements))


def strip_punctuation() -> Rule:
    classes = make_table({"punctuation": UNSTABLE}, INERT)
    punctuation = np.flatnonzero(classes == UNSTABLE).tolist()
    replacements = dict.fromkeys(punctuation, "")
    return Rule(classes, lambda stretches: stretches.translate(replacements))


def _parse_code_points(written: str) -> str:
    """Return the text that is written as hexadecimal code points, such as `69+307`."""
    return "".join(chr(int(code_point, 16)) for code_point in written.split("+"))
