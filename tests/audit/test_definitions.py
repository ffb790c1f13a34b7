"""The figures of a report, against their definitions and published values."""

import math
from collections import Counter

import pytest
from audit_support import saved_report
from polars.testing import assert_frame_equal
from support import SAMPLE, from_json, published, read_records, shared, write

import tokpipe


def test_figures_follow_the_definitions(small, tmp_path):
    text, words = "The bridge, 20 villages 😀 (unquestionably)\nrain!", ["The", " bridge", " 20", " villages"]
    costs = [len(small.encode(word)) for word in [*words, "unquestionably", "rain"]]
    row = tokpipe.report(write(tmp_path / "a.jsonl", [{"text": text}] * 2), small).row(0, named=True)
    tokens = len(small.encode(text))
    shares = [count / tokens for count in Counter(small.encode(text)).values()]
    expected = {
        "tokenizer": "small",
        "lang": "und",
        "documents": 2,
        "bytes": 2 * len(text.encode()),
        "characters": 2 * len(text),
        "words": 12,
        "tokens": 2 * tokens,
        "tokens_per_word": tokens / 6,
        "fertility": sum(costs) / 6,
        "continued_words": sum(cost > 1 for cost in costs) / 6,
        "bytes_per_token": len(text.encode()) / tokens,
        "sampled": False,
        "sampled_bytes": 2 * len(text.encode()),
        "characters_per_token": len(text) / tokens,
        "single_token_retention": costs.count(1) / 6,
        "vocabulary_use": len(shares) / 1500,
        "renyi_efficiency": math.log(sum(share**2.5 for share in shares)) / -1.5 / math.log(1500),
        "partial_tokens": sum(not small.token_bytes(k).isascii() for k in small.encode(text)) / tokens,
        "unknown_rate": 0,
        "round_trip": 1,
        "length_p50": tokens,
        "context_words": round(8192 * 6 / tokens),
        "little_text": True,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert tokpipe.report(tmp_path / "a.jsonl", small, words="whitespace")["words"].to_list() == [14]


def test_text_without_words_has_no_ratio(small, tmp_path):
    row = tokpipe.report(write(tmp_path / "a.txt", "?! ..."), small, tmp_path / "r").row(0, named=True)
    assert (row["words"], row["tokens_per_word"], row["fertility"]) == (0, None, None)


def test_word_counts_are_near_the_treebanks(gpt2):
    path, gold = shared("gold-words/ud-test.jsonl.zst"), Counter()
    for record in read_records(path):
        gold[record["lang"]] += len(record["words"])
    known = {"zh": 0.005, "ja": -0.025, "th": 0.14, "ar": -0.14, "ko": -0.13, "fr": -0.04}
    for lang, words in tokpipe.report(path, gpt2).select("lang", "words").rows():
        assert words / gold[lang] - 1 == pytest.approx(known.get(lang, 0), abs=0.006 if lang in known else 0.0165), lang


def test_gpt2_on_gold_words(gpt2, tmp_path):
    english = [r for r in read_records(shared("gold-words/ud-test.jsonl.zst")) if r["lang"] == "en"]
    words = [word for record in english for word in record["words"]]
    running = tokpipe.report(write(tmp_path / "a.jsonl", english), gpt2)
    assert round(running["tokens"][0] / len(words), 3) == 1.247
    alone = tokpipe.report(write(tmp_path / "b.txt", " " + " ".join(words)), gpt2, words="whitespace")
    assert (round(alone["fertility"][0], 3), round(alone["continued_words"][0], 3)) == (1.108, 0.074)


def test_lengths_are_percentiles_of_documents(bytewise, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "a" * size} for size in [*range(1, 99), 70_001, 70_001]])
    row = tokpipe.report(corpus, bytewise).row(0, named=True)
    assert (row["length_p50"], row["length_p90"], row["length_p99"]) == (50, 90, pytest.approx(70_001, rel=5e-4))


def test_a_tokenizers_own_prefix_space_is_not_charged(tmp_path):
    mistral = published("mistral-v1.sentencepiece.model")
    table = tokpipe.report(write(tmp_path / "a.txt", "The river rose 中"), mistral)
    assert (
        mistral.encode("中")[0] == mistral.token_id(" ") and table["fertility"][0] == 1.25
    )  # only 中 has a lone space


def test_unknown_tokens_and_round_trips_also_without_the_source(tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0, "[UNK]": 1}, "unk_token": "[UNK]"}
    lossy = from_json({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    corpus = write(tmp_path / "a.jsonl", [{"text": text} for text in ("a a", "a  a", "a b c", "a")])
    expected = tokpipe.report(corpus, lossy).select("unknown_rate", "round_trip")
    data = tokpipe.encode(corpus, lossy, tmp_path / "d", eos="none")
    corpus.unlink()
    assert expected.row(0) == tokpipe.report(data, output=tmp_path / "r").select(expected.columns).row(0) == (0.25, 0.5)
    assert "decoded from the ids" in saved_report(tmp_path / "r")["notes"][-1]


def test_baselines(bytewise, tmp_path):
    records = [{"text": f"thé same old word{k}"} for k in range(400)]
    table = tokpipe.report(write(tmp_path / "a.jsonl", records), bytewise, baselines=True)
    ours, by_byte, by_character, by_word = table.rows(named=True)
    assert table["tokenizer"].to_list()[1:] == ["bytes", "characters", "words"]
    assert all(by_byte[name] == ours[name] for name in ("tokens", "tokens_per_word", "fertility", "continued_words"))
    assert by_character["tokens"] == by_byte["tokens"] - 400 and by_character["characters_per_token"] == 1
    assert (by_word["tokens_per_word"], by_word["unknown_rate"]) == (1, 0.25)


def test_several_tokenizers_stand_side_by_side(small, small_folder):
    other = tokpipe.train(SAMPLE, vocab_size=257)
    table = tokpipe.report(SAMPLE, [small, other, small_folder])
    assert table["tokenizer"].unique(maintain_order=True).to_list() == ["small (1)", "tokenizer", "small (3)"]
    assert table.filter(tokenizer="tokenizer")["bytes_per_token"].to_list() == [1.0] * 15
    assert_frame_equal(table[:15].drop("tokenizer"), tokpipe.report(SAMPLE, small).drop("tokenizer"))
