"""The report's figures and files."""

import csv
import json
import math
from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import HOSTILE, SAMPLE, cli, corpus_slice, make_records, read_records, refused, shared, write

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


def test_a_sample_estimates_word_metrics_and_says_so(gpt2, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [r for r in corpus_slice(16) if r["lang"] in ("en", "zh", "th", "am")])
    exact = tokpipe.report(corpus, gpt2, word_sample="all")
    sampled = tokpipe.report(corpus, gpt2, tmp_path / "r", word_sample="300KB")
    assert sampled["sampled"].to_list() == [False, True, True, True] and not exact["sampled"].any()
    totals = ["documents", "bytes", "characters", "tokens"]
    assert_frame_equal(exact[totals], sampled[totals])
    for name in ("words", "tokens_per_word", "fertility"):
        assert sampled[name].to_list() == pytest.approx(exact[name].to_list(), rel=0.03)
    assert not sampled.equals(tokpipe.report(corpus, gpt2, word_sample="300KB", seed=1))
    assert all(
        "estimated from a sample" in (tmp_path / "r" / name).read_text() for name in ("report.json", "report.html")
    )


def test_the_default_sample_is_shared_out_and_spares_small_languages(small, tmp_path):
    thousands = {"a": 1000, "b": 1001} | dict.fromkeys("cdefghijklmnopqrstuvwxyz", 1)
    records = [{"text": "four " * 200, "lang": lang} for lang, count in thousands.items() for _ in range(count)]
    whole, sampled = tokpipe.report(write(tmp_path / "a.jsonl", records), small, tmp_path / "r")["sampled_bytes"][:2]
    method = json.loads((tmp_path / "r/report.json").read_bytes())["method"]
    assert (method["word_sample"], method["whole_up_to"]) == (250_000, 1_000_000)
    assert whole == 1_000_000 and sampled == pytest.approx(250_000, rel=0.01)


def test_corpus_and_dataset_give_the_same_report(small, tmp_path):
    corpus = write(tmp_path / "a.jsonl", make_records(3000))
    expected = tokpipe.report(corpus, small, word_sample="9KB")
    data = tokpipe.encode(corpus, small, tmp_path / "d", shard_size="50KB", bos="<|endoftext|>", word_sample="9KB")
    corpus.unlink()
    assert expected["sampled"].all()
    assert_frame_equal(tokpipe.report(data, word_sample="9KB"), expected)
    assert_frame_equal(pl.read_csv(tmp_path / "d/report/report.csv", schema=expected.schema), expected)
    cli("report", tmp_path / "d", "--words", "whitespace")
    assert json.loads((tmp_path / "d/report/report.json").read_bytes())["method"]["words"] == "whitespace"


def test_several_tokenizers_stand_side_by_side(small, small_folder):
    other = tokpipe.train(SAMPLE, vocab_size=257)
    table = tokpipe.report(SAMPLE, [small, other, small_folder])
    assert table["tokenizer"].unique(maintain_order=True).to_list() == ["small (1)", "tokenizer", "small (3)"]
    assert table.filter(tokenizer="tokenizer")["bytes_per_token"].to_list() == [1.0] * 15
    assert_frame_equal(table[:15].drop("tokenizer"), tokpipe.report(SAMPLE, small).drop("tokenizer"))


def test_a_field_that_is_no_language_is_refused(small, tmp_path):
    with refused(3, "5,000", "--lang-field"):
        tokpipe.report(write(tmp_path / "a.jsonl", make_records(5001)), small, lang_field="id")


@pytest.fixture(scope="module")
def hostile(small_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    corpus = write(folder / "a.jsonl", [{"text": "some words", "lang": lang} for lang in HOSTILE])
    return folder, cli("report", corpus, "-t", small_folder, "-o", folder).stdout


def test_labels_stay_text_in_the_terminal_and_the_csv(hostile):
    folder, printed = hostile
    assert "\x1b" not in printed and "\u202e" not in printed and r"[red]a\x1b[2J" in printed
    with open(folder / "report.csv", newline="") as file:
        assert {row["lang"] for row in csv.DictReader(file)} == {*HOSTILE, "'=1+1", "'@x"} - {"=1+1", "@x"}
    assert {row["lang"] for row in json.loads((folder / "report.json").read_bytes())["rows"]} == set(HOSTILE)
