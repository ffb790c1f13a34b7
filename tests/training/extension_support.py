"""Corpora, bases and checks that the tests of --extend share."""

import functools
import json

from references import with_tokenizers
from support import awkward_texts, inflate, read_lines, sample_records, shared, write
from tokenizer.published_files import run_with_tokenizers_1

import tokpipe

IN_TOKENIZERS_1 = """
import json, sys, tokenizers
compiled = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
print(json.dumps([list(found.ids) for found in compiled.encode_batch(json.load(sys.stdin), add_special_tokens=False)]))
"""
WITH_WORDS = ["art", " art", "art.", "a party of art, artists", "tokpipe", "a tokpipe's tokpipes", "in New York", "C++"]
TEXTS = [record["text"] for record in sample_records()] + awkward_texts(150) + WITH_WORDS + ["a</s>art <|new|> b"]


@functools.cache
def sentences(lang, split="dev"):
    """Return the FLORES records of a language."""
    label = f'"{lang}"'.encode()
    return [json.loads(line) for line in _flores_lines(split) if label in line]


@functools.cache
def _flores_lines(split):
    return list(read_lines(shared(f"parallel/flores200-{split}.jsonl.zst")))


def corpus_of(folder, *langs, count=400):
    return write(folder / "corpus.jsonl", [record for lang in langs for record in sentences(lang)[:count]])


def unseen(lang):
    """Return sentences that `corpus_of` leaves out."""
    return [record["text"] for record in sentences(lang)[-100:]]


def llama2_json():
    return json.loads(inflate(shared("models/llama2/tokenizer.json.zst")))


def id_map(folder):
    return json.loads((folder / "id_map.json").read_bytes())


def assert_peers_agree(folder, texts=TEXTS):
    """Check a saved tokenizer against tokenizers 0.23 and 1.0, and return it."""
    tokenizer = tokpipe.Tokenizer.load(folder)
    assert tokenizer.engine == "tokpipe kernels"
    ids = tokenizer.encode_batch(texts, allow_special=True).to_pylist()
    file = folder / "tokenizer.json"
    assert with_tokenizers(file.read_text(), allow_special=True)(texts) == ids
    assert run_with_tokenizers_1(IN_TOKENIZERS_1, [file], texts) == ids
    return tokenizer


def in_transformers(folder, tokenizer, texts=TEXTS):
    """Check that AutoTokenizer gives a saved tokenizer's ids, and return it."""
    from transformers import AutoTokenizer

    auto = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer.encode_batch(texts, allow_special=True).to_pylist()
    assert auto(texts, add_special_tokens=False)["input_ids"] == ids
    assert len(auto) == tokenizer.vocab_size
    return auto


def round_trips(tokenizer, texts=TEXTS):
    return tokenizer.decode_batch(tokenizer.encode_batch(texts))


def assert_maps_to_the_same_bytes(folder, old, new):
    """Check that each old id maps to itself, and each new one to old tokens with its bytes."""
    mapped = id_map(folder)
    assert len(mapped) == new.vocab_size
    assert mapped[: old.vocab_size] == [[old_id] for old_id in range(old.vocab_size)]
    for new_id in range(old.vocab_size, new.vocab_size):
        assert b"".join(map(old.token_bytes, mapped[new_id])) == new.token_bytes(new_id)
