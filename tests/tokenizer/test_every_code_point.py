"""Each split against its reference engine, on every Unicode code point in several contexts."""

import itertools

import pytest
from handmade import document, our_sizes, split_of, their_pre_tokenizer, their_sizes
from references import PATTERNS, openai_settings, with_tiktoken

from tokpipe.tokenizer.pretokenize import splits

pytestmark = pytest.mark.slow

CHARACTERS = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
CONTEXTS = "a{0}A  {0}1{0}!'{0}\n"
CHARACTERS_PER_TEXT = 500


def may_be_assigned(character):
    return ord(character) < 0x32400 or 0xE0000 <= ord(character) < 0xE0200


@pytest.fixture(scope="module")
def texts():
    """Every character. Of those that are unassigned or private, only every 61st is put in all the contexts."""
    in_contexts = []
    alone = []
    for place, character in enumerate(CHARACTERS):
        if may_be_assigned(character) or place % 61 == 0:
            in_contexts.append(CONTEXTS.format(character))
        else:
            alone.append(character)
    strings = in_contexts + alone
    starts = range(0, len(strings), CHARACTERS_PER_TEXT)
    return ["".join(strings[start : start + CHARACTERS_PER_TEXT]) for start in starts]


@pytest.mark.parametrize("layout", ["gpt2", "smollm2", "deepseek", "llama3", "phrases"])
def test_as_hugging_face_splits(layout, texts):
    file = document(layout)
    split = split_of(file)
    pre_tokenizer = their_pre_tokenizer(file)
    for text in texts:
        assert our_sizes(text, split) == their_sizes(text, pre_tokenizer)


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base", "qwen", "tekken"])
def test_as_tiktoken_splits(name, texts):
    """tiktoken does not show its pre-tokens. But if each of ours is a token, it must give just those tokens."""
    other_patterns = PATTERNS | {"tekken": splits.spell(splits.NAMED["tekken"], "tiktoken")}
    pattern = other_patterns.get(name) or openai_settings(name)["pat_str"]
    split = splits.recognise(pattern, "tiktoken", keeps_rest=False)
    ranks = {bytes([byte]): byte for byte in range(256)}
    expected = []
    for text in texts:
        data = text.encode()
        bounds = itertools.accumulate(our_sizes(text, split), initial=0)
        expected.append([ranks.setdefault(data[start:end], len(ranks)) for start, end in itertools.pairwise(bounds)])
    assert with_tiktoken(pattern, ranks)(texts) == expected
