"""Odd files whose models work on characters, against tokenizers."""

import json
import random

import pytest
import tokenizers
from handmade import added_token, assert_agrees
from support import from_json

from tokpipe.tokenizer.formats.scores import as_tokenizers_reads


def bpe(vocab, added=(), **sections):
    model = {"type": "BPE", "vocab": {name: place for place, name in enumerate(vocab)}, "merges": []}
    return {"added_tokens": list(added), "model": model | sections.pop("model", {}), **sections}


def test_an_added_token_that_becomes_white_space():
    normalizer = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    file = bpe("a", [added_token("▁", "lstrip", "rstrip", "normalized")], normalizer=normalizer)
    assert_agrees(file, ["a  a"], engine="tokenizers")


@pytest.mark.parametrize(("score", "engine"), [(-3.4e38, "tokpipe"), (-1e300, "tokenizers")])
def test_a_very_low_score(score, engine):
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], ["a", -1.0], ["b", score]]}
    assert_agrees({"added_tokens": [], "model": model}, ["ab", "bbcb"], engine)


def test_scores_are_read_as_tokenizers_reads_them():
    rng = random.Random(0)
    forms = ["{!r}", "{:.17g}", "{:.25f}", "{:.3E}"]
    written = [rng.choice(forms).format(rng.uniform(-20, 1) * 10 ** rng.choice([0, 0, -9, 12])) for _ in range(2000)]
    entries = ", ".join(f'["{place}", {score}]' for place, score in enumerate(written))
    theirs = tokenizers.Tokenizer.from_str(f'{{"model": {{"type": "Unigram", "unk_id": 0, "vocab": [{entries}]}}}}')
    expected = [score for _, score in json.loads(theirs.to_str())["model"]["vocab"]]
    assert list(map(as_tokenizers_reads, written)) == expected != list(map(float, written))


def test_a_tie_is_broken_by_the_digits_in_the_file():
    vocab = '["<unk>", 0], ["a", -1.6499999999999999], ["b", -5.7969999999999997], ["ab", -7.4469999999999992]'
    content = f'{{"model": {{"type": "Unigram", "unk_id": 0, "vocab": [{vocab}]}}}}'
    assert from_json(content.encode()).encode("ab") == tokenizers.Tokenizer.from_str(content).encode("ab").ids == [1, 2]


def test_an_empty_entry_stands_for_no_text():
    tokenizer = from_json(bpe(["a", ""], [added_token("<s>", "special")], model={"ignore_merges": True}))
    assert tokenizer.encode_with_offsets("") == ([], [])
    assert tokenizer.encode_with_offsets("<s>a", allow_special=True) == ([2, 0], [(0, 3), (3, 4)])


def test_offsets_are_trimmed_by_the_tokens_names():
    file = bpe(
        "▁b\n",
        [added_token("<m>", "lstrip")],
        pre_tokenizer={"type": "Metaspace", "replacement": "▁"},
        post_processor={"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True},
    )
    text = "b\n b  <m>"
    expected = tokenizers.Tokenizer.from_str(json.dumps(file)).encode(text)
    assert from_json(file).encode_with_offsets(text) == (expected.ids, expected.offsets)
