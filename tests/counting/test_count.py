"""count gives the totals of encode, or an estimate whose interval holds them."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli, corpus_slice, jsonl, make_records, manifest, published, refused, stamps, write

import tokpipe


@pytest.fixture
def corpus(tmp_path):
    write(tmp_path / "c/a.jsonl", [*make_records(500), {"text": ""}, {"text": "a<|endoftext|>b", "lang": "en"}])
    write(tmp_path / "c/b.jsonl.gz", gzip.compress(jsonl(make_records(200, "b")) + b"broken\n"))
    return tmp_path / "c"


@pytest.mark.parametrize("settings", [{}, {"eos": "none"}, {"bos": "<|endoftext|>", "allow_special": True}])
def test_its_totals_are_those_of_encode(settings, corpus, small, gpt2, tmp_path):
    counted = tokpipe.count(corpus, [small, gpt2], on_error="skip", **settings)
    for tokenizer, result in zip((small, gpt2), counted["tokenizers"], strict=True):
        out = tmp_path / tokenizer.name
        dataset = tokpipe.encode(corpus, tokenizer, out, on_error="skip", report=False, **settings)
        stored = manifest(out)
        assert counted["records"] == stored["records"]
        assert all(result[key] == stored["totals"][key] for key in ("documents", "bytes", "tokens"))
        by_language = dataset.scan().select("lang", "bytes", "tokens").group_by("lang").sum().collect().rows()
        assert {(lang, one["bytes"], one["tokens"]) for lang, one in result["languages"].items()} == set(by_language)
        assert (result["includes_bos"], result["includes_eos"]) == ("bos" in settings, "eos" not in settings)
        marks = result["includes_bos"] + result["includes_eos"]
        assert result["text_tokens"] == result["tokens"] - marks * result["documents"]


def test_a_tokenizer_of_another_library(corpus, tmp_path):
    tokenizer = published("mistral-v1.sentencepiece.model")
    dataset = tokpipe.encode(corpus, tokenizer, tmp_path / "out", on_error="skip", report=False)
    assert tokpipe.count(corpus, tokenizer, on_error="skip")["tokenizers"][0]["tokens"] == dataset.tokens


def test_the_command_writes_nothing_and_says_what_the_tokens_include(corpus, small_folder, tmp_path):
    write(corpus / "c.jsonl", [{"text": "a", "lang": "\x1b[2J"}])
    before = stamps(tmp_path)
    command = ["count", corpus, "-t", small_folder, "--on-error", "skip"]
    printed = cli(*command, cwd=tmp_path).stdout
    assert stamps(tmp_path) == before
    tokens = json.loads(cli(*command, "--json").stdout)["tokenizers"][0]["tokens"]
    assert f"{tokens:,}" in printed and "no BOS and an EOS" in printed and "\x1b" not in printed
    estimate = cli(*command, "--sample", "20KB").stdout
    assert "95% interval" in estimate and "The dataset will take about" in estimate


def test_wrong_settings(corpus, small):
    with refused(2, "needs a tokenizer"):
        tokpipe.count(corpus, [])
    with refused(2, "--eos", "not a token"):
        tokpipe.count(corpus, small, eos="<nothing>")
    with refused(2, "--read-budget needs --sample"):
        tokpipe.count(corpus, small, read_budget="1MB")
    with refused(3, "b.jsonl.gz, line 201"):
        tokpipe.count(corpus, small)


def test_a_sample_of_everything_is_exact(corpus, small, tmp_path):
    (result,) = tokpipe.count(corpus, small, on_error="skip", sample="all")["tokenizers"]
    tokpipe.encode(corpus, small, tmp_path / "out", on_error="skip", report=False)
    totals = manifest(tmp_path / "out")["totals"]
    assert result["tokens_low"] == result["tokens_high"] == totals["tokens"]
    assert result["stored_bytes"] == pytest.approx(totals["stored_bytes"], rel=0.01)


def test_a_sample_does_not_depend_on_the_workers(corpus, small):
    one, two, other = (
        tokpipe.count(corpus, small, on_error="skip", sample="30KB", workers=workers, seed=seed)
        for workers, seed in ((1, 0), (2, 0), (2, 1))
    )
    assert one == two != other
    assert one["documents"] == 701 and one["sample"]["documents"] < 200


def in_one_file(records, folder):
    return write(folder / "a.jsonl", records)


def in_one_compressed_file(records, folder):
    return write(folder / "a.jsonl", gzip.compress(jsonl(records), 1))  # whose name says that it can be entered


def in_many_compressed_files(records, folder):
    edges = [0, *sorted(random.Random(0).sample(range(1, len(records)), 400)), len(records)]
    for number, start in enumerate(edges[:-1]):
        write(folder / f"{number:03}.jsonl.gz", gzip.compress(jsonl(records[start : edges[number + 1]]), 1))
    return folder


def in_row_groups(records, folder):
    pq.write_table(pa.Table.from_pylist(records), folder / "a.parquet", row_group_size=10)
    return folder


@pytest.mark.parametrize("layout", [in_one_file, in_one_compressed_file, in_many_compressed_files, in_row_groups])
def test_intervals_hold_on_text_that_is_sorted_by_language(layout, small, tmp_path):
    records = [record | {"text": record["text"][:1500]} for record in corpus_slice(15)]
    corpus = layout(sorted(records, key=lambda record: record["lang"]), tmp_path)
    (exact,) = tokpipe.count(corpus, small)["tokenizers"]
    counts = [tokpipe.count(corpus, small, sample="300KB", read_budget="300KB", seed=seed) for seed in range(12)]
    intervals = [(result["tokens_low"], result["tokens_high"]) for count in counts for result in count["tokenizers"]]
    assert sum(low <= exact["tokens"] <= high for low, high in intervals) >= 10
    assert all(high - low < 0.4 * exact["tokens"] for low, high in intervals)
    assert all(count["sample"]["bytes"] < exact["bytes"] / 4 for count in counts)
    reads_everything = layout is in_one_compressed_file
    assert {count["sample"]["share_of_corpus_read"] == 1 for count in counts} == {reads_everything}
