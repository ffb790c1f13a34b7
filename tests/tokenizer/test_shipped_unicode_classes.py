"""The character classes that splits and normalizers go by, against the regex engines that they must agree with."""

import runpy

import numpy as np
import pytest
import tiktoken
from support import ROOT

from tokpipe.kernels.pretokenize import unicode

SCRIPT = ROOT / "scripts" / "make_unicode_classes.py"


@pytest.mark.slow
def test_shipped_unicode_classes_are_what_the_script_makes():
    script = runpy.run_path(SCRIPT)
    assert script["render"]() == script["TARGET"].read_text()


def test_unicode_classes_agree_with_tiktoken():
    code_points = np.r_[0:0xD800, 0xE000:0x110000]
    everything = "".join(map(chr, code_points))
    classes = unicode.make_table(unicode.CLASSES, unicode.OTHER)[code_points]
    byte_ranks = {bytes([byte]): byte for byte in range(256)}
    for name, pattern in runpy.run_path(SCRIPT)["CLASSES"].items():
        if name not in unicode.CLASSES:
            continue
        # tiktoken drops whatever its pattern does not match.
        matcher = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=byte_ranks, special_tokens={})
        matched = bytes(matcher.encode_ordinary(everything)).decode()
        members = code_points[classes == getattr(unicode, name.upper())]
        assert matched == "".join(map(chr, members)), name
    assert np.count_nonzero(classes & unicode.LETTER) == 141_028
