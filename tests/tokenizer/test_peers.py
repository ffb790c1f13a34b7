"""Tokenizers that tokpipe trains, against other people's libraries and published figures."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest
import tokenizers
import twins
from published_files import run_with_tokenizers_1, train_with_hugging_face
from support import SPLITS, awkward_texts, corpus_slice, sample_records, shared, write

import tokpipe

VOCAB_SIZE = 32768
IN_TOKENIZERS_1 = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1."), tokenizers.__version__
compiled = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
encodings = compiled.encode_batch(json.load(sys.stdin), add_special_tokens=False)
print(json.dumps([list(encoding.ids) for encoding in encodings]))
"""


class Classic(NamedTuple):
    split: str
    folder: Path
    tokenizer: tokpipe.Tokenizer


@pytest.fixture(
    scope="module", params=[SPLITS[0], *(pytest.param(split, marks=pytest.mark.slow) for split in SPLITS[1:])]
)
def classic(request, tmp_path_factory):
    split = request.param
    folder = tmp_path_factory.mktemp(split)
    corpus = write(folder / "corpus.jsonl", corpus_slice(16))
    tokenizer = tokpipe.train(corpus, folder / "t", vocab_size=VOCAB_SIZE, classic=True, split=split)
    return Classic(split, folder / "t", tokenizer)


@pytest.mark.slow
def test_classic_merges_are_hugging_faces(classic):
    records = corpus_slice(16)
    texts = [record["text"] for record in records]
    assert sum(len(text.encode()) for text in texts) > 20e6
    assert len({record["lang"] for record in records}) > 30
    assert tokenizers.__version__ == "0.23.3"

    eos_id = VOCAB_SIZE - 1
    expected = train_with_hugging_face(texts, twins.SPLITTERS[classic.split], vocab_size=eos_id)
    found = json.loads((classic.folder / "tokenizer.json").read_bytes())["model"]
    assert found["merges"] == expected["merges"]
    assert len(found["merges"]) == VOCAB_SIZE - 257
    assert found["vocab"] == expected["vocab"] | {"<|endoftext|>": eos_id}


def test_saved_tokenizer_gives_our_ids_everywhere(classic):
    from transformers import AutoTokenizer

    file = classic.folder / "tokenizer.json"
    texts = [record["text"] for record in corpus_slice(16)[::9] + sample_records()] + awkward_texts(1000)
    ids = classic.tokenizer.encode_batch(texts, allow_special=True).to_pylist()

    encodings = tokenizers.Tokenizer.from_file(str(file)).encode_batch_fast(texts, add_special_tokens=False)
    assert [encoding.ids for encoding in encodings] == ids

    auto = AutoTokenizer.from_pretrained(classic.folder)
    assert auto(texts)["input_ids"] == ids
    assert auto.batch_decode(ids) == texts
    assert auto.eos_token_id == classic.tokenizer.eos_id == len(auto) - 1

    assert run_with_tokenizers_1(IN_TOKENIZERS_1, [file], texts) == ids


@pytest.mark.parametrize(
    ("merges", "tokens_per_word"), [(0, 4.43), (20, 2.86), (40, 2.30), (60, 1.87), (100, 1.47), (150, 1.25)]
)
def test_suffix_lesson(merges, tokens_per_word):
    lesson = shared("published/suffix-lesson.txt")
    tokenizer = tokpipe.train(lesson, vocab_size=257 + merges, classic=True, split="gpt2")
    row = tokpipe.report(lesson, tokenizer, words="whitespace").row(0, named=True)
    assert row["characters"] == 79_909
    assert row["words"] == 18_042
    assert round(row["tokens_per_word"], 2) == tokens_per_word
