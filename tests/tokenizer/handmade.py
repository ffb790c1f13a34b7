"""Hand-made tokenizer.json files, and comparing what tokpipe makes of them with Hugging Face's library."""

import copy
import functools
import json

import numpy as np
import tokenizers
from references import PATTERNS, with_tokenizers
from support import awkward_texts, from_json, write_learned

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.pretokenize.split import make_splitter, split_pretokens
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.pretokenize import splits

TEXTS = awkward_texts(4000, seed=5) + awkward_texts(20, longest=2000)

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
GPT2_BYTE_LEVEL = BYTE_LEVEL | {"use_regex": True}
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]


def by_patterns(*patterns):
    """Return the pre-tokenizer steps that apply these patterns in turn."""
    steps = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in patterns
    ]
    return [*steps, BYTE_LEVEL]


def by_named_split(name, **changes):
    return by_patterns(splits.spell(splits.NAMED[name]._replace(**changes)))


# Each way to write a pre-tokenizer that runs on the kernels.
LAYOUTS = {
    "gpt2": [GPT2_BYTE_LEVEL],
    "smollm2": [{"type": "Digits", "individual_digits": True}, GPT2_BYTE_LEVEL],
    "deepseek": by_patterns(*DEEPSEEK),
    **{name: by_patterns(pattern) for name, pattern in PATTERNS.items()},
    **{name: by_named_split(name) for name in ("o200k", "tekken", "cl100k_base")},
    **{f"{name} right": by_named_split(name, digits=splits.THREE_FROM_THE_RIGHT) for name in ("gpt2", "o200k")},
    "phrases": by_patterns(splits.spell(splits.PHRASES)),
    "none": [BYTE_LEVEL],
}


def sequence(steps):
    return {"type": "Sequence", "pretokenizers": steps}


def document(layout="gpt2", **sections):
    """Return a tokenizer.json of the bytes alone, with some sections replaced."""
    bytes_only = json.loads(write_learned([], "gpt2", []))
    return bytes_only | {"pre_tokenizer": sequence(LAYOUTS[layout])} | sections


def learned_model(**changes):
    """Return a BPE model that was trained without a split, so that tokens cross every place where one might cut."""
    return copy.deepcopy(_train_model()) | changes


@functools.cache
def _train_model():
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=5000, initial_alphabet=byte_level.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(TEXTS[:4000], trainer)
    return json.loads(tokenizer.to_str())["model"]


def added_token(text, *flags_set):
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": 0, "content": text} | {flag: flag in flags_set for flag in flags}


def assert_agrees(file, texts=TEXTS, engine="tokpipe"):
    """Check that a tokenizer.json runs on this engine and gives Hugging Face's ids. Return the tokenizer."""
    tokenizer = from_json(file)
    assert tokenizer.engine.startswith(engine)
    for allow_special in [False, True] if file["added_tokens"] else [False]:
        expected = with_tokenizers(json.dumps(file), allow_special)(texts)
        found = tokenizer.encode_batch(texts, allow_special=allow_special).to_pylist()
        wrong = [text for text, ours, theirs in zip(texts, found, expected, strict=True) if ours != theirs]
        assert wrong[:3] == []
    return tokenizer


def split_of(file):
    return engine_of(from_json(file)).stages.pre_tokenizer.split


def our_sizes(text, split):
    """Return the bytes in each pre-token that the kernels cut."""
    data = text.encode()
    bounds = np.zeros(len(data) + 2, np.int64)
    found, _ = split_pretokens(padded(data), np.array([0, len(data)]), 0, bounds, make_splitter(*split))
    return np.diff(bounds[: found + 1]).tolist()


def their_sizes(text, pre_tokenizer):
    """Return the bytes in each pre-token that Hugging Face cuts. It writes a character for each byte."""
    return [len(pre_token) for pre_token, _ in pre_tokenizer.pre_tokenize_str(text)]


def their_pre_tokenizer(file):
    return tokenizers.Tokenizer.from_str(json.dumps(file)).pre_tokenizer
