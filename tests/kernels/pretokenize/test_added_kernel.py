"""Finding added tokens, against Hugging Face's library."""

import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from support import from_json, write_learned


@given(text=st.text("ab<>", max_size=30))
def test_special_tokens_match_leftmost_then_longest(text):
    content = write_learned([], "gpt2", ["<a", "<ab>", "b><", "<>"])
    expected = tokenizers.Tokenizer.from_str(content.decode()).encode(text).ids
    assert from_json(content).encode(text, allow_special=True) == expected
