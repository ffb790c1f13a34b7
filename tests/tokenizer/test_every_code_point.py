"""Each split against its reference engine, on every Unicode code point in several contexts."""

import json

import numpy as np
import pytest
import tokenizers
from references import PATTERNS, openai_settings, with_tiktoken
from support import from_json
from test_tokenizer_features import document, piece_sizes

from tokpipe.tokenizer.pretokenize import splits

POINTS = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
CONTEXTS = "a{0}A  {0}1{0}!'{0}\n"


@pytest.fixture(scope="module")
def texts():
    """Outside these planes all is unassigned or private, so one context does for each but every 61st."""
    full = [one for k, one in enumerate(POINTS) if ord(one) < 0x32400 or 0xE0000 <= ord(one) < 0xE0200 or k % 61 == 0]
    chosen = set(full)
    parts = [CONTEXTS.format(one) for one in full] + [one for one in POINTS if one not in chosen]
    return ["".join(parts[k : k + 500]) for k in range(0, len(parts), 500)]


@pytest.mark.parametrize("layout", ["gpt2", "smollm2", "deepseek", "llama3", "phrases"])
def test_as_hugging_face_splits(layout, texts):
    file = document(layout)
    split, theirs = from_json(file)._definition.model.split, tokenizers.Tokenizer.from_str(json.dumps(file))
    for text in texts:
        assert piece_sizes(text, split) == [len(piece) for piece, _ in theirs.pre_tokenizer.pre_tokenize_str(text)]


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base", "qwen", "tekken"])
def test_as_tiktoken_splits(name, texts):
    """tiktoken does not show its pieces. But if each of ours is a token, it must give just those tokens."""
    others = PATTERNS | {"tekken": splits.spell(splits.NAMED["tekken"], "tiktoken")}
    pattern = others.get(name) or openai_settings(name)["pat_str"]
    ranks, expected = {bytes([byte]): byte for byte in range(256)}, []
    for text in texts:
        data, ends = text.encode(), np.cumsum(piece_sizes(text, splits.recognise(pattern, "tiktoken", False))).tolist()
        expected.append([ranks.setdefault(data[a:b], len(ranks)) for a, b in zip([0, *ends], ends, strict=False)])
    assert with_tiktoken(pattern, ranks)(texts) == expected
