"""What training does by default, and --classic does not."""

import base64
import random

import pytest
from support import SAMPLE, cli, contents, write
from training_support import (
    count_tokens,
    entries,
    is_whole_characters,
    real_records,
    texts_of,
    training_json,
    use_small_units,
)

import tokpipe


def is_start_of_one_character(entry):
    is_lead_of_three_or_four = entry[0] >= 0xE0
    character_size = 4 if entry[0] >= 0xF0 else 3
    only_continues = all(0x80 <= byte < 0xC0 for byte in entry[1:])
    return is_lead_of_three_or_four and only_continues and len(entry) < character_size


def entries_across_characters(tokenizer):
    learned = entries(tokenizer)[256:]
    return [entry for entry in learned if not is_whole_characters(entry) and not is_start_of_one_character(entry)]


def test_merges_respect_characters(small):
    assert not entries_across_characters(small)
    assert entries_across_characters(tokpipe.train(SAMPLE, vocab_size=1500, whole_characters=False))


def test_merges_respect_a_length():
    *learned, _eos = entries(tokpipe.train(SAMPLE, vocab_size=1500, max_token_length=5))
    assert max(map(len, learned)) == 5


@pytest.fixture
def english_and_less_greek(tmp_path):
    return write(tmp_path / "a.jsonl", real_records("en", step=2) + real_records("el"))


def test_balance_makes_a_small_language_cheaper(english_and_less_greek):
    def greek_tokens(**settings):
        tokenizer = tokpipe.train(english_and_less_greek, vocab_size=2000, **settings)
        return count_tokens(tokenizer, texts_of(real_records("el")))

    assert greek_tokens(temperature=1) > 1.1 * greek_tokens() > 1.2 * greek_tokens(lang_weight="ell=9")


def test_languages_are_balanced_in_the_sample_and_the_counts(english_and_less_greek, tmp_path):
    tokpipe.train(english_and_less_greek, tmp_path / "t", vocab_size=300, sample="600KB", temperature=2)
    languages = training_json(tmp_path / "t")["sample"]["languages"]
    greek = languages["el"]
    english = languages["en"]
    expected = (greek["seen_bytes"] / english["seen_bytes"]) ** 0.5
    in_sample = greek["bytes"] / english["bytes"]
    assert in_sample == pytest.approx(expected, rel=0.15)
    assert in_sample * greek["weight"] / english["weight"] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("kind", ["repeated", "looping", "runs", "base64"])
def test_junk_does_not_fill_the_vocabulary(kind, tmp_path, monkeypatch):
    use_small_units(monkeypatch)
    rng = random.Random(0)
    spam = " ".join("".join(rng.choices("qxzjkvw", k=12)) for _ in range(150))
    junk = {
        "repeated": [spam] * 1000,
        "looping": [f"{k} {spam * 30}" for k in range(3)],
        "runs": [character * 100_000 for character in "=-*#_~+qxz"],
        "base64": [base64.b64encode(rng.randbytes(15_000)).decode() for _ in range(100)],
    }[kind]
    records = real_records("en", step=6)
    clean = write(tmp_path / "clean.jsonl", records)
    dirty = write(tmp_path / "dirty.jsonl", records + [{"lang": "en", "text": text} for text in junk])
    good = set(entries(tokpipe.train(clean, vocab_size=2000)))

    def entries_lost(**settings):
        return len(good - set(entries(tokpipe.train(dirty, vocab_size=2000, **settings))))

    assert entries_lost() < entries_lost(classic=True) / 3


def test_held_out_text_is_scored_and_not_trained_on(english_and_less_greek, tmp_path):
    printed = cli("train", english_and_less_greek, "-o", tmp_path / "t", "--vocab-size", 1000).stdout
    record = training_json(tmp_path / "t")
    assert record["held_out"].keys() == {"en"}
    held_out = record["held_out"]["en"]
    english = record["sample"]["languages"]["en"]
    assert 0 < held_out["bytes"] <= 0.03 * english["seen_bytes"]
    assert english["bytes"] + held_out["bytes"] == english["seen_bytes"]
    assert 1.5 < held_out["tokens_per_word"] < 3
    assert f"{held_out['tokens_per_word']:.2f}" in printed


def test_a_given_holdout_spares_no_language(english_and_less_greek, tmp_path):
    tokpipe.train(english_and_less_greek, tmp_path / "t", vocab_size=300, holdout="20%")
    assert training_json(tmp_path / "t")["held_out"].keys() == {"el", "en"}


def test_classic_holds_nothing_out(english_and_less_greek, tmp_path):
    tokpipe.train(english_and_less_greek, tmp_path / "t", vocab_size=300, classic=True)
    assert training_json(tmp_path / "t")["held_out"] == {}


def test_past_the_memory_limit_the_rarest_words_go(tmp_path, monkeypatch):
    use_small_units(monkeypatch)
    corpus = write(tmp_path / "a.jsonl", real_records("en", "de", step=4))
    for workers in (1, 3):
        tokpipe.train(corpus, tmp_path / str(workers), vocab_size=3000, max_memory="4MB", workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    memory = training_json(tmp_path / "1")["memory"]
    assert memory["estimate"] > memory["limit"] == 4e6
    assert memory["dropped_words"] > 1000
    assert memory["dropped_share"] < 0.2
