"""Each split and each feature of tokenizer.json that the kernels implement, against its reference engine."""

import base64
import copy
import functools
import itertools
import json
import random
import unicodedata

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from references import PATTERNS, openai_settings, with_tiktoken, with_tokenizers
from support import ATOMS, awkward_texts, from_json, write_learned

import tokpipe
from tokpipe.kernels.pretokenize.split import make_splitter, split_pieces
from tokpipe.kernels.simd import padded
from tokpipe.tokenizer.alphabet import BYTE_ORDER, to_characters
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.normalize import normalize_string
from tokpipe.tokenizer.pretokenize import splits

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
OWN_PATTERN = BYTE_LEVEL | {"use_regex": True}
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]


def by_patterns(*patterns):
    steps = [{"type": "Split", "pattern": {"Regex": one}, "behavior": "Isolated", "invert": False} for one in patterns]
    return [*steps, BYTE_LEVEL]


LAYOUTS = {
    "gpt2": [OWN_PATTERN],
    "smollm2": [{"type": "Digits", "individual_digits": True}, OWN_PATTERN],
    "deepseek": by_patterns(*DEEPSEEK),
    **{name: by_patterns(pattern) for name, pattern in PATTERNS.items()},
    **{name: by_patterns(splits.spell(splits.NAMED[name])) for name in ("o200k", "tekken", "cl100k_base")},
    **{
        f"{name} right": by_patterns(splits.spell(splits.NAMED[name]._replace(digits=-3))) for name in ("gpt2", "o200k")
    },
    "phrases": by_patterns(splits.spell(splits.PHRASES)),
    "none": [BYTE_LEVEL],
}
TEXTS = awkward_texts(4000, seed=5) + awkward_texts(20, longest=2000)


def document(layout="gpt2", **changes):
    steps = {"type": "Sequence", "pretokenizers": LAYOUTS[layout]}
    return json.loads(write_learned([], "gpt2", [])) | {"pre_tokenizer": steps} | changes


@functools.cache
def _learned():
    """Trained without a split, so that tokens cross every place where a pattern might cut."""
    tokenizer, steps = tokenizers.Tokenizer(tokenizers.models.BPE()), tokenizers.pre_tokenizers.ByteLevel
    tokenizer.pre_tokenizer = steps(False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=5000, initial_alphabet=steps.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(TEXTS[:4000], trainer)
    return json.loads(tokenizer.to_str())["model"]


def learned(**changes):
    return copy.deepcopy(_learned()) | changes


def added(*tokens):
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    return [plain | {"id": 0, "content": text} | dict.fromkeys(flags, True) for text, *flags in tokens]


def agrees(file, texts=TEXTS, engine="tokpipe"):
    ours = from_json(file)
    assert ours.engine.startswith(engine)
    for allow_special in (False, True)[: 1 + bool(file["added_tokens"])]:
        expected = with_tokenizers(json.dumps(file), allow_special)(texts)
        found = ours.encode_batch(texts, allow_special=allow_special).to_pylist()
        assert [text for text, a, b in zip(texts, found, expected, strict=True) if a != b][:3] == []
    return ours


def piece_sizes(text, split):
    data = text.encode()
    bounds = np.zeros(len(data) + 2, np.int64)
    found, _ = split_pieces(padded(data), np.array([0, len(data)]), 0, bounds, make_splitter(*split))
    return np.diff(bounds[: found + 1]).tolist()


@functools.cache
def splitters(layout):
    file = document(layout)
    theirs = tokenizers.Tokenizer.from_str(json.dumps(file)).pre_tokenizer
    split = from_json(file)._definition.model.split
    return lambda text: piece_sizes(text, split), lambda text: [
        len(piece) for piece, _ in theirs.pre_tokenize_str(text)
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
@given(text=st.lists(st.sampled_from(ATOMS), min_size=1, max_size=40).map("".join))
def test_a_split_agrees_with_hugging_face(layout, text):
    ours, theirs = splitters(layout)
    assert ours(text) == theirs(text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ids_agree_under_each_layout(layout):
    file = document(layout, model=learned())
    ours, rng = from_json(file), random.Random(1)
    tokens = [ours.token_bytes(number).decode(errors="ignore") for number in range(ours.vocab_size)]
    short = map("".join, itertools.product(" \n1A中\u0301.\x7f", repeat=4))
    agrees(file, [*TEXTS, *short, *("".join(rng.choices(tokens, k=5)) for _ in range(1000))])


@pytest.mark.parametrize("name", ["r50k_base", "cl100k_base", "o200k_base"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_rank_files_agree_with_tiktoken(name, shuffled):
    """Shuffled, a token may rank before its own parts, and many are out of any merge's reach."""
    ours = from_json(document(model=learned()))
    tokens = [ours.token_bytes(number) for number in range(ours.vocab_size)]
    if shuffled:
        random.Random(2).shuffle(tokens)
    table, pattern = {token: 3 * k for k, token in enumerate(tokens)}, openai_settings(name)["pat_str"]
    content = b"".join(b"%s %d\n" % (base64.b64encode(t), k) for t, k in table.items())
    ours = tokpipe.Tokenizer(Stored(content, split=pattern), name)
    texts = TEXTS + [token.decode(errors="ignore") for token in tokens]
    assert ours.engine.startswith("tokpipe")
    assert ours.encode_batch(texts).to_pylist() == with_tiktoken(pattern, table)(texts)


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_gaps_and_merges_in_any_order(ignore_merges):
    model, rng = learned(ignore_merges=ignore_merges), random.Random(3)
    model["vocab"] = dict(zip(model["vocab"], rng.sample(range(70_000), len(model["vocab"])), strict=True))
    model["merges"] = rng.sample(model["merges"], 4000)
    assert agrees(document("llama3", model=model)).dtype == np.uint32


def test_bytes_without_a_token_are_dropped_as_in_hugging_face():
    model, gone = learned(), to_characters(b"\0.\xf0")
    model["vocab"] = {token: k for token, k in model["vocab"].items() if set(gone).isdisjoint(token)}
    model["merges"] = [pair for pair in model["merges"] if set(gone).isdisjoint("".join(pair))]
    assert "0x00 0x2E 0xF0" in agrees(document(model=model), [*TEXTS, "." * 9000, ".!" * 9000])._definition.notes[0]


@pytest.mark.parametrize("prefix_space", [False, True])
@pytest.mark.parametrize("normalizer", [None, {"type": "NFC"}, {"type": "Lowercase"}])
@pytest.mark.parametrize(
    "tokens",
    [
        [
            ("  ", "normalized"),
            ("   ", "normalized"),
            ("e\u0301", "normalized"),
            ("Hello",),
            ("<|endoftext|>", "special"),
        ],
        [("the", "special"), ("he",), ("ing", "special", "normalized"), ("g ", "normalized"), ("A",), ("中文",)],
        [("Hello", "lstrip"), ("<|endoftext|>", "special", "lstrip", "rstrip"), ("!", "rstrip", "normalized")],
    ],
    ids=["plain", "overlapping", "stripping"],
)
def test_added_tokens_normalizers_and_prefix_spaces(tokens, normalizer, prefix_space):
    model = learned()
    model["merges"] = model["merges"][:0] if tokens[0][0] == "the" else model["merges"]
    steps = OWN_PATTERN | {"add_prefix_space": prefix_space}
    agrees(document(model=model, pre_tokenizer=steps, normalizer=normalizer, added_tokens=added(*tokens)), TEXTS[2500:])


NORMALIZERS = {
    "nfc": tokenizers.normalizers.NFC(),
    "nfkc": tokenizers.normalizers.NFKC(),
    "lowercase": tokenizers.normalizers.Lowercase(),
    "strip-punctuation": tokenizers.normalizers.Replace(tokenizers.Regex(r"\p{P}"), ""),
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizers_agree_on_every_character_that_could_matter(name):
    rng = random.Random(4)
    everything = [chr(point) for point in range(0x30000) if not 0xD800 <= point < 0xE000]
    marks = [one for one in everything if unicodedata.combining(one)]
    active = [one for one in everything if unicodedata.normalize("NFKD", one) != one]
    parts = sorted({part for one in active for part in unicodedata.normalize("NFKD", one)})
    texts = [
        "".join(everything),
        "".join(f"x{one}\u0334e{one}\u0301" for one in marks + parts + active),
        " ".join(unicodedata.normalize("NFD", one) for one in active),
        "".join(rng.choice(rng.choice([marks, active, parts, "aeΣ\0\u1100\u1161\u11a8"])) for _ in range(200_000)),
        "e" + "".join(rng.choices(marks, k=5000)) + "\u0301\u0334" * 5000,
        "x\u07fd\u0334",
    ]
    for text in texts:
        assert normalize_string(text, [name]).split(" ") == NORMALIZERS[name].normalize_str(text).split(" ")


@pytest.mark.parametrize(
    ("feature", "changes"),
    [
        ("single_word", {"added_tokens": added(("the", "single_word"))}),
        ("NFD", {"normalizer": {"type": "NFD"}}),
        (
            "Punctuation",
            {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Punctuation"}, OWN_PATTERN]}},
        ),
        (
            "pattern of its own",
            {"pre_tokenizer": {"type": "Sequence", "pretokenizers": by_patterns(r"\p{N}{1,3}+|\s+$")}},
        ),
    ],
)
def test_what_the_kernels_lack_goes_to_the_library(feature, changes):
    assert feature in agrees(document(model=learned(), **changes), TEXTS[:500], "tokenizers")._definition.lacking


@pytest.mark.parametrize(("size", "dtype"), [(65_535, "uint16"), (65_536, "uint32")])
def test_an_added_token_past_the_vocabulary_is_counted_in(size, dtype):
    file = document(added_tokens=added(("<eos>", "special")))
    pairs = itertools.product(to_characters(BYTE_ORDER), repeat=2)
    file["model"]["vocab"] |= dict(zip(map("".join, pairs), range(256, size), strict=False))
    ours = agrees(file, ["a<eos>"])
    assert (ours.eos_id, ours.dtype) == (size, dtype)
