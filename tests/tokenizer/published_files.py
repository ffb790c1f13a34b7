"""The published tokenizers that the tests load, and texts to try them on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
from support import awkward_texts, corpus_slice, inflate, sample_records, shared, write

from tokpipe.tokenizer import engine_of

TEKKEN = "mistral-tekken-240718.json"
SENTENCEPIECE = "mistral-v1.sentencepiece.model"
CONVERTED_SENTENCEPIECE = "mistral-v1-converted.tokenizer.json"

AWKWARD = [
    *awkward_texts(1500),
    " Việt",
    "x\u07fd\u0334",
    "1234567",
    "a \n ",
    "|||IP_ADDRESS|||",
    "!\x04!",
    " " * 30 + "x",
]


def real_texts():
    return [record["text"][:6000] for record in corpus_slice(16)[::12] + sample_records()]


def path_of(name):
    return shared(f"tokenizers/{name}.zst")


def json_text(tokenizer):
    """Return the tokenizer.json that a tokenizer was made from."""
    return engine_of(tokenizer).definition.files["tokenizer.json"].decode()


def write_unknown_ranks(path):
    """Write a rank file that is no published one: the start of cl100k_base."""
    lines = inflate(path_of("cl100k_base.tiktoken")).splitlines(keepends=True)
    return write(path, b"".join(lines[:3000]))


def train_with_hugging_face(texts, split_step, vocab_size):
    """Return the `model` of the byte-level tokenizer.json that Hugging Face's trainer makes."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    steps = [split_step, byte_level(add_prefix_space=False, use_regex=False)]
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(steps)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size, initial_alphabet=byte_level.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return json.loads(tokenizer.to_str())["model"]


def run_with_tokenizers_1(script, arguments, texts):
    """Run a script that reads texts as JSON, with tokenizers 1.0 in place of 0.23. Return the JSON that it prints."""
    installed = Path(sys.prefix, "tokenizers-1")
    if not installed.exists():
        pytest.skip("needs tokenizers 1.0, which scripts/test installs")
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *arguments],
        input=json.dumps(texts).encode(),
        env=os.environ | {"PYTHONPATH": str(installed)},
    )
    return json.loads(printed)
