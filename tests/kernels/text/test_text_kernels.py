"""Writing and checking UTF-8, against Python."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import awkward_text

from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.text.string_layout import find_string_layout
from tokpipe.kernels.text.strings import to_utf8
from tokpipe.kernels.text.utf8 import is_utf8

# The code points and the bytes at which the rules of UTF-8 change.
BORDER_CHARACTERS = "\0\x7f\x80\xff\u0100\u07ff\u0800\ud800\uffff\U00010000\U0010ffff"
BORDER_BYTES = b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"

around_surrogates = st.text(st.characters(min_codepoint=0xD7F0, max_codepoint=0xE010, codec=None))
ascii_run = st.integers(0, 70).map(lambda size: "a" * size)
any_characters = st.text(st.characters(codec=None), max_size=3)
mixed_text = st.lists(ascii_run | any_characters | st.sampled_from(BORDER_CHARACTERS), max_size=6).map("".join)


@settings(max_examples=500)
@given(text=awkward_text | st.text() | around_surrogates)
def test_every_string_decodes_to_itself(small, text):
    assert small.decode(small.encode(text)) == text


@settings(max_examples=300)
@given(texts=st.lists(mixed_text, max_size=4))
def test_strings_become_the_bytes_that_python_makes(texts):
    strings = [*texts, *map(np.str_, texts)]  # a subclass of str keeps its characters elsewhere
    assert as_utf8(strings) == [string.encode(errors="surrogatepass") for string in strings]


def as_utf8(strings):
    data, offsets = to_utf8(strings, np.empty(0, np.uint8))
    assert len(data) >= offsets[-1] + PADDING
    return [data[start:end].tobytes() for start, end in itertools.pairwise(offsets)]


def test_the_kernel_can_read_this_pythons_strings():
    assert find_string_layout() is not None


def test_strings_of_an_unknown_layout_are_left_to_python(monkeypatch):
    monkeypatch.setattr("tokpipe.kernels.text.string_layout.COMPACT", 1 << 5)
    monkeypatch.setattr("tokpipe.kernels.text.strings.find_string_layout", find_string_layout.__wrapped__)
    assert find_string_layout.__wrapped__() is None
    assert as_utf8(["", "aé", "\ud800"]) == [b"", b"a\xc3\xa9", b"\xed\xa0\x80"]
    assert as_utf8([]) == []


@pytest.mark.parametrize("other", [b"a", None, ["a"]])
def test_only_strings_are_read_in_place(other):
    with pytest.raises(TypeError):
        as_utf8(["a", other])


@settings(max_examples=1000)
@given(
    before=st.integers(0, 140),
    middle=st.text(max_size=3).map(str.encode) | st.lists(st.sampled_from(BORDER_BYTES), max_size=4).map(bytes),
    after=st.integers(0, 70),
)
def test_utf8_is_checked_as_python_does(before, middle, after):
    data = b"a" * before + middle + b"a" * after
    is_valid = data.decode(errors="ignore").encode() == data
    assert is_utf8(data) == is_valid
