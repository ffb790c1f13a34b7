"""Small random tokenizers on awkward strings, against their own libraries."""

import json
import os
import random

import pytest
import sentencepiece
import tokenizers
from random_tokenizers import BYTES, MODELS, random_json, random_sentencepiece, random_texts
from support import from_json

from tokpipe.tokenizer import engine_of

ROUNDS = int(os.environ.get("TOKPIPE_TEST_ROUNDS", "60"))  # more is a longer search


def first_difference(texts, ours, theirs):
    return min(
        ((len(text), text, *pair) for text, *pair in zip(texts, ours, theirs, strict=True) if pair[0] != pair[1]),
        default=None,
    )


def has_defined_offsets(file, text):
    """tokenizers misplaces the tokens after a character that BPE drops or reorders, or that Precompiled drops first."""
    model = file["model"]
    lacks_characters = model["type"] == "BPE" and not set(BYTES) <= set(model["vocab"])
    if lacks_characters and (model["unk_token"] is None or model["byte_fallback"]):
        return False
    steps = file["normalizer"]["normalizers"]
    if not any(step["type"] == "Precompiled" for step in steps):
        return True
    return len(steps) == 1 and not file["added_tokens"] and text[:1] in "bя中"


@pytest.mark.parametrize("model", MODELS)
def test_tokenizer_json(model):
    for seed in range(ROUNDS):
        rng = random.Random(f"{model} {seed}")
        file = random_json(rng, model)
        ours = from_json(file)
        theirs = tokenizers.Tokenizer.from_str(json.dumps(file))
        if "rstrip beside others of white space" in engine_of(ours).unsupported:  # as the normalizer can make one
            continue
        assert ours.engine == "tokpipe kernels", seed
        texts = random_texts(rng, 40)
        expected = [theirs.encode(text) for text in texts]
        ids = [encoding.ids for encoding in expected]
        for _cold_and_warm in range(2):
            found = ours.encode_batch(texts, allow_special=True).to_pylist()
            assert first_difference(texts, found, ids) is None, seed

        placed = [ours.encode_with_offsets(text, allow_special=True) for text in texts]
        assert first_difference(texts, [found for found, _ in placed], ids) is None, seed
        for text, (_, spans), encoding in zip(texts, placed, expected, strict=True):
            assert all(0 <= start < end <= len(text) for start, end in spans), (seed, text)
            if has_defined_offsets(file, text):
                assert spans == encoding.offsets, (seed, text)

        ids += [rng.choices(range(ours.vocab_size), k=6) for _ in range(20)]
        decoded = theirs.decode_batch(ids, skip_special_tokens=False)
        assert first_difference(ids, ours.decode_batch(ids), decoded) is None, seed


@pytest.mark.parametrize("algorithm", ["UNIGRAM", "BPE"])
def test_sentencepiece_model(algorithm):
    for seed in range(ROUNDS):
        rng = random.Random(f"{algorithm} {seed}")
        content = random_sentencepiece(rng, algorithm).SerializeToString()
        ours = from_json(content)
        theirs = sentencepiece.SentencePieceProcessor(model_proto=content)
        assert ours.engine == "tokpipe kernels", seed
        texts = random_texts(rng, 40)
        ids = list(map(theirs.encode, texts))
        for _cold_and_warm in range(2):
            assert first_difference(texts, ours.encode_batch(texts).to_pylist(), ids) is None, seed
        for text, expected in zip(texts, ids, strict=True):
            found, spans = ours.encode_with_offsets(text)
            assert found == expected, (seed, text)
            assert all(0 <= start < end <= len(text) for start, end in spans), (seed, text)

        without_control = [0, *range(2, ours.vocab_size), *[ours.vocab_size - 1] * 50]
        ids += [rng.choices(without_control, k=6) for _ in range(20)]
        assert first_difference(ids, ours.decode_batch(ids), list(map(theirs.decode, ids))) is None, seed
