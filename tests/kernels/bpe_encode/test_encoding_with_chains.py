"""Byte-level BPE with compiled patterns, and with chains of steps."""

import itertools
import json
import random

import pyarrow as pa
import pytest
import tokenizers
from random_patterns import PUBLISHED, random_text
from references import with_tokenizers
from support import from_json, write_learned

from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.alphabet import to_characters
from tokpipe.tokenizer.formats.tokenizer_json import as_one_step, byte_level_step, split_step
from tokpipe.tokenizer.stretches import Stretches

_rng = random.Random(0)
TEXTS = [random_text(_rng, longest=40) + _rng.choice(["", "<s>", "<s> a"]) for _ in range(300)]
LONG_TEXT = "".join(TEXTS) * 3  # of more pre-tokens than a batch holds
FALCON = [
    {"type": "Punctuation", "behavior": "Contiguous"},
    byte_level_step(gpt2_pattern=True),
    {"type": "Digits", "individual_digits": False},
    split_step(PUBLISHED["falcon"]),
]
STEPS = [
    *({"type": kind} for kind in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")),
    *({"type": "Digits", "individual_digits": individual} for individual in (False, True)),
    *({"type": "Punctuation", "behavior": behavior} for behavior in ("Removed", "MergedWithNext", "Contiguous")),
    *map(split_step, PUBLISHED.values()),
    split_step(r"\p{L}+|\d", keeps_rest=False),
    split_step("Ġ+|Ã"),
]


@pytest.fixture(scope="module")
def file():
    """Return a tokenizer.json that was trained without a split, so that its tokens cross every cut."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False, use_regex=False)
    alphabet = byte_level.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([text.partition("<")[0] for text in TEXTS], trainer)
    tokenizer.add_special_tokens(["<s>"])
    trained = json.loads(tokenizer.to_str())
    return json.loads(write_learned([], "gpt2", [])) | {key: trained[key] for key in ("model", "added_tokens")}


def assert_agrees(file, steps):
    file = file | {"pre_tokenizer": as_one_step("pre_tokenizer", steps)}
    tokenizer = from_json(file)
    assert tokenizer.engine.startswith("tokpipe")
    texts = [*TEXTS, "", LONG_TEXT]
    found = tokenizer.encode_batch(texts, allow_special=True).to_pylist()
    assert found == with_tokenizers(json.dumps(file), True)(texts), steps

    engine = engine_of(tokenizer)
    pre_tokenizer = engine.stages.pre_tokenizer
    text = "".join(TEXTS[:40])
    theirs = tokenizers.Tokenizer.from_str(json.dumps(file)).pre_tokenizer
    expected = [pre_token for pre_token, _ in theirs.pre_tokenize_str(text)]
    data, starts, ends, _ = pre_tokenizer.parts(pre_tokenizer.prepare(Stretches.from_string(text))).text
    assert [to_characters(data[start:end].tobytes()) for start, end in zip(starts, ends, strict=True)] == expected
    data, bounds, _ = next(engine.pre_tokens(pa.array([text], pa.large_string())))
    assert [to_characters(data[start:end].tobytes()) for start, end in itertools.pairwise(bounds)] == expected
    return pre_tokenizer


def test_falcons_chain(file):
    pre_tokenizer = assert_agrees(file, FALCON)
    assert pre_tokenizer.to_json()["pretokenizers"] == FALCON
    assert pre_tokenizer.is_lossless
    assert not pre_tokenizer.is_hand_tuned


@pytest.mark.parametrize("name", ["qwen3.5", "kimi-k2", "bloom"])
def test_one_pattern(file, name):
    assert_agrees(file, [split_step(PUBLISHED[name]), byte_level_step()])


@pytest.mark.parametrize("uses_gpt2", [False, True])
def test_a_hand_tuned_split_has_parts_too(file, uses_gpt2):
    pre_tokenizer = assert_agrees(file, [byte_level_step(gpt2_pattern=uses_gpt2, prefix_space=True)])
    assert pre_tokenizer.is_hand_tuned
    assert pre_tokenizer.parts(Stretches.from_string("")).firsts.tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(25))
def test_random_chains(file, seed):
    rng = random.Random(seed)
    own = byte_level_step(gpt2_pattern=rng.random() < 0.5, prefix_space=rng.random() < 0.4)
    assert_agrees(file, [*rng.sample(STEPS, rng.randrange(4)), own, *rng.sample(STEPS, rng.choice([0, 0, 1, 2]))])
