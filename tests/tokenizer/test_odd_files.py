"""Files with a harmless oddity, which load, and JSON that is no tokenizer, which is refused in plain words."""

import base64
import json

import pytest
from handmade import TEXTS, added_token, assert_agrees, document, learned_model
from published_files import TEKKEN, path_of
from references import with_tokenizers
from support import SAMPLE, from_json, inflate, published, refused, warned, write

import tokpipe

SOME_TEXTS = [*TEXTS[:300], "a <x> b<y> <x><z>", "ab ba abab"]
UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1], ["b", -2], ["ab", -9], ["ab", -1], ["?", 0]]}


def as_strings(merges):
    return [" ".join(pair) for pair in merges]


def with_model(change):
    model = learned_model()
    return document(model=model | change(model))


def template(special_tokens):
    pieces = [{"SpecialToken": {"id": "<x>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {"type": "TemplateProcessing", "single": pieces, "pair": pieces, "special_tokens": special_tokens}


ODDITIES = {
    "a header": lambda: with_model(lambda model: {"merges": ["#version: 0.2", *as_strings(model["merges"])]}),
    "merges twice": lambda: with_model(lambda model: {"merges": model["merges"] + model["merges"][:50]}),
    "no merges": lambda: with_model(lambda model: {"merges": []}),
    "an empty half": lambda: with_model(lambda model: {"vocab": model["vocab"] | {"": 9000}, "merges": [["a", ""]]}),
    "one id twice": lambda: with_model(lambda model: {"vocab": model["vocab"] | {"a": model["vocab"]["b"]}}),
    "zero and empty": lambda: with_model(
        lambda _: {"dropout": 0.0, "continuing_subword_prefix": "", "end_of_word_suffix": ""}
    ),
    "an empty added token": lambda: document(added_tokens=[added_token(""), added_token("<x>")]),
    "added twice": lambda: document(
        added_tokens=[
            added_token("<x>", "special"),
            added_token("<y>"),
            added_token("<x>", "lstrip"),
            added_token("<z>"),
        ]
    ),
    "added onto a used id": lambda: document(
        model={"type": "BPE", "vocab": {"a": 0, "b": 2}, "merges": []}, added_tokens=[added_token("<x>")]
    ),
    "pieces twice": lambda: document(model=UNIGRAM, pre_tokenizer=None, added_tokens=[added_token("<x>")]),
    "no type": lambda: document(model={"vocab": {"?": 0, "ab": 1}, "unk_token": "?"}),
    "a step without a type": lambda: document(normalizer={"strip_left": True, "strip_right": True}),
    "a template without ids": lambda: document(
        post_processor=template({"<x>": {"id": "<x>", "ids": [], "tokens": []}})
    ),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_oddity_gives_the_ids_of_the_library(oddity, tmp_path):
    file = ODDITIES[oddity]()
    tokenizer = assert_agrees(file, SOME_TEXTS, engine="")
    tokenizer.save(tmp_path)
    assert tokpipe.Tokenizer.load(tmp_path).fingerprint == tokenizer.fingerprint


@pytest.mark.parametrize("suffix", [None, "x"])  # the second needs the library
def test_mixed_merges_and_missing_flags_are_mended(suffix, tmp_path):
    merges = learned_model()["merges"]
    clean = document(model=learned_model(end_of_word_suffix=suffix), added_tokens=[added_token("<x>", "special")])
    odd = clean | {"added_tokens": [{"content": "<x>", "special": True}]}
    odd["model"] = clean["model"] | {"merges": as_strings(merges[:100]) + merges[100:]}
    expected = with_tokenizers(json.dumps(clean))(SOME_TEXTS)

    tokenizer = from_json(odd)
    assert tokenizer.encode_batch(SOME_TEXTS).to_pylist() == expected
    tokenizer.save(tmp_path)
    assert with_tokenizers((tmp_path / "tokenizer.json").read_text())(SOME_TEXTS) == expected
    assert tokpipe.Tokenizer.load(tmp_path).fingerprint == tokenizer.fingerprint


def test_a_file_with_a_header_can_be_extended(tmp_path):
    base = write(tmp_path / "base.json", json.dumps(ODDITIES["a header"]()))
    assert tokpipe.train(SAMPLE, tmp_path / "out", extend=base, vocab_size=5100).vocab_size == 5100


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"model": 3, "name": "a"}, "a whole number as model, where an object is expected"),
        ({"model": "gpt-4"}, "a string as model, where an object is expected"),
        ({"model": {}}, "lacks model.vocab"),
        ({"name": "a package"}, "no tokenizer: 'model' is missing"),
        ({"model": 3, "the": 4}, "call it vocab.json"),
        ({"model": {"type": "Unigram", "vocab": [["a", 0], ["b"]]}}, "a list of 1 as model.vocab[1]"),
        ({"model": UNIGRAM | {"unk_id": 6}}, "6 as model.unk_id"),
        ({"model": UNIGRAM, "normalizer": "NFC"}, "a string as normalizer, where an object is expected"),
        ({"model": UNIGRAM, "added_tokens": ["<s>"]}, "a string as added_tokens[0]"),
        ({"model": UNIGRAM, "decoder": {"type": "Sequence", "decoders": [1]}}, "as decoder.decoders[0]"),
        ({"config": 1, "vocab": []}, "a whole number as config, where an object is expected"),
        ({"config": {}, "vocab": []}, "lacks config.pattern"),
    ],
)
def test_json_that_is_no_tokenizer(content, message, tmp_path):
    with refused(3, "a.json", message):
        tokpipe.Tokenizer.load(write(tmp_path / "a.json", json.dumps(content)))


def test_a_tekken_file_that_disagrees_with_the_tokenizer_json(tmp_path, caplog):
    def warnings_with(tekken):
        write(tmp_path / "tekken.json", tekken if isinstance(tekken, bytes) else json.dumps(tekken))
        tokpipe.Tokenizer.load(tmp_path)
        return " ".join(warned(caplog))

    published(TEKKEN).save(tmp_path)
    content = inflate(path_of(TEKKEN))
    tekken = json.loads(content)
    config = tekken["config"]
    shifted = [entry | {"token_bytes": base64.b64encode(b"%d" % entry["rank"]).decode()} for entry in tekken["vocab"]]
    assert warnings_with(content) == warnings_with(b"junk") == ""
    assert "another split pattern" in warnings_with(tekken | {"config": config | {"pattern": r"\S+|\s+"}})
    assert "150,000 entries" in warnings_with(tekken | {"config": config | {"default_vocab_size": 150_000}})
    assert "another token for the id 1000" in warnings_with(tekken | {"vocab": shifted})
