"""The hand-written matchers against the patterns that they stand for."""

import itertools

import numpy as np
import pytest
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SPLITS, awkward_text

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.pretokenize.split import make_splitter, split_pretokens
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.pretokenize import splits


def split_with_kernel(text, name):
    """Return the pre-tokens of a text under a named pattern."""
    data = text.encode()
    offsets = np.array([0, len(data)])
    bounds = np.zeros(len(data) + 2, np.int64)
    found, _ = split_pretokens(padded(data), offsets, 0, bounds, make_splitter(*splits.NAMED[name]))
    return [data[start:end].decode() for start, end in itertools.pairwise(bounds[: found + 1].tolist())]


@pytest.mark.parametrize("name", SPLITS)
@settings(max_examples=300)
@given(text=awkward_text | st.text(max_size=30))
def test_split_agrees_with_the_pattern(name, text):
    assert split_with_kernel(text, name) == twins.split(text, name)


@pytest.mark.parametrize("name", SPLITS)
def test_split_agrees_on_every_short_string(name):
    for characters in itertools.product(" \n\t'/sA中\u03011.", repeat=4):
        text = "".join(characters)
        assert split_with_kernel(text, name) == twins.split(text, name)


def test_default_split_keeps_marks_with_their_letters(small):
    default_split = engine_of(small).definition.stages.pre_tokenizer.split
    assert default_split.family == "o200k"
    assert split_with_kernel("हिन्दी", "o200k") == ["हिन्दी"]
    assert len(split_with_kernel("हिन्दी", "gpt2")) == 6
