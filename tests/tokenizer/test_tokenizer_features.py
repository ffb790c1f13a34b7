"""Each split and each feature of tokenizer.json that the kernels implement, against its reference engine."""

import base64
import functools
import itertools
import random
import unicodedata

import numpy as np
import pytest
import tokenizers
from handmade import (
    GPT2_BYTE_LEVEL,
    LAYOUTS,
    TEXTS,
    added_token,
    assert_agrees,
    by_patterns,
    document,
    learned_model,
    our_sizes,
    sequence,
    split_of,
    their_pre_tokenizer,
    their_sizes,
)
from hypothesis import given
from hypothesis import strategies as st
from references import openai_settings, with_tiktoken
from support import ATOMS, from_json

import tokpipe
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.alphabet import BYTE_ORDER, to_characters
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.normalize import normalize_string

ADDED_TOKENS = {
    "plain": [
        added_token("  ", "normalized"),
        added_token("   ", "normalized"),
        added_token("e\u0301", "normalized"),
        added_token("Hello"),
        added_token("<|endoftext|>", "special"),
    ],
    "overlapping": [
        added_token("the", "special"),
        added_token("he"),
        added_token("ing", "special", "normalized"),
        added_token("g ", "normalized"),
        added_token("A"),
        added_token("中文"),
    ],
    "stripping": [
        added_token("Hello", "lstrip"),
        added_token("<|endoftext|>", "special", "lstrip", "rstrip"),
        added_token("!", "rstrip", "normalized"),
    ],
}
NORMALIZERS = {
    "nfc": tokenizers.normalizers.NFC(),
    "nfkc": tokenizers.normalizers.NFKC(),
    "lowercase": tokenizers.normalizers.Lowercase(),
    "strip-punctuation": tokenizers.normalizers.Replace(tokenizers.Regex(r"\p{P}"), ""),
}


@functools.cache
def splitters(layout):
    file = document(layout)
    return split_of(file), their_pre_tokenizer(file)


def entries_of(tokenizer):
    return [tokenizer.token_bytes(entry_id) for entry_id in range(tokenizer.vocab_size)]


@pytest.mark.parametrize("layout", LAYOUTS)
@given(text=st.lists(st.sampled_from(ATOMS), min_size=1, max_size=40).map("".join))
def test_a_split_agrees_with_hugging_face(layout, text):
    split, pre_tokenizer = splitters(layout)
    assert our_sizes(text, split) == their_sizes(text, pre_tokenizer)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ids_agree_under_each_layout(layout):
    file = document(layout, model=learned_model())
    entries = [entry.decode(errors="ignore") for entry in entries_of(from_json(file))]
    rng = random.Random(1)
    joined_entries = ["".join(rng.choices(entries, k=5)) for _ in range(1000)]
    short_texts = map("".join, itertools.product(" \n1A中\u0301.\x7f", repeat=4))
    assert_agrees(file, [*TEXTS, *short_texts, *joined_entries])


@pytest.mark.parametrize("name", ["r50k_base", "cl100k_base", "o200k_base"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_rank_files_agree_with_tiktoken(name, shuffled):
    """Shuffled, a token may rank before its own halves, and many are out of any merge's reach."""
    entries = entries_of(from_json(document(model=learned_model())))
    if shuffled:
        random.Random(2).shuffle(entries)
    ranks = {entry: 3 * place for place, entry in enumerate(entries)}
    pattern = openai_settings(name)["pat_str"]
    content = b"".join(b"%s %d\n" % (base64.b64encode(entry), rank) for entry, rank in ranks.items())
    tokenizer = tokpipe.Tokenizer(Stored(content, split=pattern), name)
    texts = TEXTS + [entry.decode(errors="ignore") for entry in entries]
    assert tokenizer.engine.startswith("tokpipe")
    assert tokenizer.encode_batch(texts).to_pylist() == with_tiktoken(pattern, ranks)(texts)


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_gaps_and_merges_in_any_order(ignore_merges):
    rng = random.Random(3)
    model = learned_model(ignore_merges=ignore_merges)
    scattered_ids = rng.sample(range(70_000), len(model["vocab"]))
    model["vocab"] = dict(zip(model["vocab"], scattered_ids, strict=True))
    model["merges"] = rng.sample(model["merges"], 4000)
    assert assert_agrees(document("llama3", model=model)).dtype == np.uint32


def test_bytes_without_a_token_are_dropped_as_in_hugging_face():
    removed = set(to_characters(b"\0.\xf0"))
    model = learned_model()
    model["vocab"] = {name: entry_id for name, entry_id in model["vocab"].items() if removed.isdisjoint(name)}
    model["merges"] = [pair for pair in model["merges"] if removed.isdisjoint("".join(pair))]
    tokenizer = assert_agrees(document(model=model), [*TEXTS, "." * 9000, ".!" * 9000])
    assert "0x00 0x2E 0xF0" in engine_of(tokenizer).definition.notes[0]


@pytest.mark.parametrize("prefix_space", [False, True])
@pytest.mark.parametrize("normalizer", [None, {"type": "NFC"}, {"type": "Lowercase"}])
@pytest.mark.parametrize("tokens", ADDED_TOKENS)
def test_added_tokens_normalizers_and_prefix_spaces(tokens, normalizer, prefix_space):
    file = document(
        model=learned_model(merges=[]) if tokens == "overlapping" else learned_model(),
        pre_tokenizer=GPT2_BYTE_LEVEL | {"add_prefix_space": prefix_space},
        normalizer=normalizer,
        added_tokens=ADDED_TOKENS[tokens],
    )
    assert_agrees(file, TEXTS[2500:])


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizers_agree_on_every_character_that_could_matter(name):
    rng = random.Random(4)
    characters = [chr(point) for point in range(0x30000) if not 0xD800 <= point < 0xE000]
    marks = [character for character in characters if unicodedata.combining(character)]
    composed = [character for character in characters if unicodedata.normalize("NFKD", character) != character]
    components = sorted({component for whole in composed for component in unicodedata.normalize("NFKD", whole)})
    pools = [marks, composed, components, "aeΣ\0\u1100\u1161\u11a8"]
    texts = [
        "".join(characters),
        "".join(f"x{character}\u0334e{character}\u0301" for character in marks + components + composed),
        " ".join(unicodedata.normalize("NFD", character) for character in composed),
        "".join(rng.choice(rng.choice(pools)) for _ in range(200_000)),
        "e" + "".join(rng.choices(marks, k=5000)) + "\u0301\u0334" * 5000,
        "x\u07fd\u0334",
    ]
    for text in texts:
        assert normalize_string(text, [name]).split(" ") == NORMALIZERS[name].normalize_str(text).split(" ")


@pytest.mark.parametrize(
    ("feature", "sections"),
    [
        ("rstrip", {"added_tokens": [added_token("the", "rstrip"), added_token(" x")]}),
        ("NFD", {"normalizer": {"type": "NFD"}}),
        ("UnicodeScripts", {"pre_tokenizer": sequence([{"type": "UnicodeScripts"}, GPT2_BYTE_LEVEL])}),
        ("a back-reference", {"pre_tokenizer": sequence(by_patterns(r"(\p{N})\1|\s+$"))}),
        ("a back-reference", {"pre_tokenizer": sequence(by_patterns(r"(\p{N})\1", r"\s+$"))}),
    ],
)
def test_what_the_kernels_lack_goes_to_the_library(feature, sections):
    tokenizer = assert_agrees(document(model=learned_model(), **sections), TEXTS[:500], engine="tokenizers")
    assert feature in engine_of(tokenizer).unsupported


@pytest.mark.parametrize(("size", "dtype"), [(65_535, "uint16"), (65_536, "uint32")])
def test_an_added_token_past_the_vocabulary_is_counted_in(size, dtype):
    file = document(added_tokens=[added_token("<eos>", "special")])
    byte_pairs = map("".join, itertools.product(to_characters(BYTE_ORDER), repeat=2))
    file["model"]["vocab"] |= dict(zip(byte_pairs, range(256, size), strict=False))
    tokenizer = assert_agrees(file, ["a<eos>"])
    assert tokenizer.eos_id == size
    assert tokenizer.dtype == dtype
