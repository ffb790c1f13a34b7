"""Training on from another tokenizer, with --extend."""

import pytest
from support import SAMPLE, published, refused, shared, write
from training_support import (
    TEXTS,
    assert_hugging_face_agrees,
    count_tokens,
    entries,
    is_whole_characters,
    real_records,
    texts_of,
    tokens_of,
)

import tokpipe
from tokpipe.tokenizer import engine_of


@pytest.mark.parametrize(
    "name",
    [
        "gpt2.tokenizer.json",
        "gpt-neox-olmo.tokenizer.json",
        "smollm2.tokenizer.json",
        pytest.param("llama3.tiktoken", marks=pytest.mark.slow),
    ],
)
def test_extending_keeps_old_ids_and_reaches_new_ones(name, tmp_path):
    old = published(name)
    records = real_records("th", "hi", "code", step=3) + [{"text": text, "lang": "x"} for text in TEXTS]
    tokpipe.train(
        write(tmp_path / "a.jsonl", records),
        tmp_path / "t",
        extend=shared(f"tokenizers/{name}.zst"),
        vocab_size=old.vocab_size + 2002,
        special=["<|endoftext|>", "<|new|>"],
        word="tokpipe",
    )
    new = tokpipe.Tokenizer.load(tmp_path / "t")
    assert_hugging_face_agrees(new, [*TEXTS, " ".join(engine_of(old).vocabulary.special)])

    assert entries(new)[: old.vocab_size] == entries(old)
    assert len(set(entries(new))) == len(set(entries(old))) + 2002
    assert new.eos_id == old.eos_id
    assert new.token_id("<|new|>") == old.vocab_size + 2001
    assert new.vocab_size == old.vocab_size + 2002
    for token_id, entry in enumerate(entries(new)[old.vocab_size :], old.vocab_size):
        if is_whole_characters(entry):
            assert new.encode(entry.decode(), allow_special=True) == [token_id]

    thai = texts_of(real_records("th")[1::3])
    assert count_tokens(new, thai) < 0.95 * count_tokens(old, thai)


def test_extension_is_training_that_goes_on(tmp_path):
    tokpipe.train(SAMPLE, tmp_path, vocab_size=601, classic=True)
    extended = tokpipe.train(SAMPLE, vocab_size=1001, classic=True, extend=tmp_path)
    direct = tokpipe.train(SAMPLE, vocab_size=1001, classic=True)
    # The base's EOS keeps id 600, so the new merges stand one later.
    assert entries(extended)[601:] == entries(direct)[600:1000]
    with refused(2, "at least 601"):
        tokpipe.train(SAMPLE, vocab_size=500, extend=tmp_path)


def test_extending_with_words_that_are_tokens_already():
    old = published("gpt2.tokenizer.json")
    settings = {"vocab_size": old.vocab_size + 9, "extend": shared("tokenizers/gpt2.tokenizer.json.zst")}
    new = tokpipe.train(SAMPLE, word=["cat", " dog"], **settings)
    assert_hugging_face_agrees(new, ["bobcats dogs"])
    assert new.vocab_size == settings["vocab_size"]
    assert tokens_of(new, "bobcats dogs")[-4:] == ["cat", "s", " dog", "s"]
    assert new.encode("cat") == old.encode("cat")
    with refused(2, "'user'"):
        tokpipe.train(SAMPLE, special="user", **settings)
