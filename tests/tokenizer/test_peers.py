"""Agreement with other people's libraries and published figures."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiktoken
import tokenizers
import twins
from support import ROOT, SPLITS, awkward_texts, corpus_slice, sample_records, shared, write

import tokpipe
from tokpipe.kernels.pretokenize import unicode

IN_TOKENIZERS_1 = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1."), tokenizers.__version__
compiled = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
print(json.dumps([list(one.ids) for one in compiled.encode_batch(json.load(sys.stdin), add_special_tokens=False)]))
"""


def hugging_face_ids(tokenizer, texts):
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


@pytest.fixture(scope="module", params=SPLITS)
def classic(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    corpus = write(folder / "corpus.jsonl", corpus_slice(16))
    ours = tokpipe.train(corpus, folder / "t", vocab_size=32768, classic=True, split=request.param)
    return request.param, folder / "t", ours


def test_classic_merges_are_hugging_faces(classic):
    split, folder, _ = classic
    records = corpus_slice(16)
    assert sum(len(record["text"].encode()) for record in records) > 20e6
    assert len({record["lang"] for record in records}) > 30 and tokenizers.__version__ == "0.23.3"
    steps, theirs = tokenizers.pre_tokenizers, tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = steps.Sequence([twins.SPLITTERS[split], steps.ByteLevel(False, use_regex=False)])
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=32767, initial_alphabet=steps.ByteLevel.alphabet(), show_progress=False
    )
    theirs.train_from_iterator((record["text"] for record in records), trainer)
    expected, found = (
        json.loads(theirs.to_str())["model"],
        json.loads((folder / "tokenizer.json").read_bytes())["model"],
    )
    assert found["merges"] == expected["merges"] and len(found["merges"]) == 32768 - 257
    assert found["vocab"] == expected["vocab"] | {"<|endoftext|>": 32767}


def test_saved_tokenizer_gives_our_ids_everywhere(classic):
    from transformers import AutoTokenizer

    _, folder, ours = classic
    texts = [record["text"] for record in corpus_slice(16)[::9] + sample_records()] + awkward_texts(1000)
    ids = ours.encode_batch(texts, allow_special=True).to_pylist()
    assert hugging_face_ids(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")), texts) == ids

    auto = AutoTokenizer.from_pretrained(folder)
    assert auto(texts)["input_ids"] == ids and auto.batch_decode(ids) == texts
    assert auto.eos_token_id == ours.eos_id == len(auto) - 1

    rewrite = Path(sys.prefix, "tokenizers-1")
    if not rewrite.exists():
        pytest.skip("needs tokenizers 1.0, which scripts/test installs")
    printed = subprocess.check_output(
        [sys.executable, "-c", IN_TOKENIZERS_1, folder / "tokenizer.json"],
        input=json.dumps(texts).encode(),
        env=os.environ | {"PYTHONPATH": str(rewrite)},
    )
    assert json.loads(printed) == ids


@pytest.mark.parametrize(
    ("merges", "expected"), [(0, 4.43), (20, 2.86), (40, 2.30), (60, 1.87), (100, 1.47), (150, 1.25)]
)
def test_suffix_lesson(merges, expected):
    lesson = shared("published/suffix-lesson.txt")
    tokenizer = tokpipe.train(lesson, vocab_size=257 + merges, classic=True, split="gpt2")
    row = tokpipe.report(lesson, tokenizer, words="whitespace").row(0, named=True)
    assert (row["characters"], row["words"], round(row["tokens_per_word"], 2)) == (79_909, 18_042, expected)


def test_shipped_unicode_classes_are_what_the_script_makes():
    script = runpy.run_path(ROOT / "scripts" / "make_unicode_classes.py")
    assert script["render"]() == script["TARGET"].read_text()


def test_unicode_classes_agree_with_tiktoken():
    points = np.r_[0:0xD800, 0xE000:0x110000]
    everything, classes = "".join(map(chr, points)), unicode.make_table(unicode.CLASSES, unicode.OTHER)[points]
    for name, pattern in runpy.run_path(ROOT / "scripts" / "make_unicode_classes.py")["CLASSES"].items():
        if name not in unicode.CLASSES:
            continue
        # tiktoken drops whatever its pattern does not match.
        ranks = {bytes([byte]): byte for byte in range(256)}
        matcher = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        matched = bytes(matcher.encode_ordinary(everything)).decode()
        assert matched == "".join(map(chr, points[classes == getattr(unicode, name.upper())])), name
    assert np.count_nonzero(classes & unicode.LETTER) == 141_028
