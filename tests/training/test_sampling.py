"""What the sampler reads of a corpus, and what it draws from that."""

import bz2
import gzip
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import contents, jsonl, refused, write
from training_support import training_json, use_small_units

import tokpipe
from tokpipe.corpus.listing import Listing, Source
from tokpipe.settings import Training
from tokpipe.training.sampling.reads import plan_reads

GROUPED_SHARES = {"first": 0.2, "second": 0.2, "packed": 0.2, "row": 0.1, "late": 0.1, "tiny": 0.2}


def noise(lang, count):
    """Return distinct records with 500 bytes of text each."""
    rng = random.Random(lang)
    return [{"lang": lang, "text": rng.randbytes(250).hex()} for _ in range(count)]


def by_language(sample, key):
    return {lang: row[key] for lang, row in sample["languages"].items()}


def shares(sample, key):
    amounts = by_language(sample, key)
    return {lang: amount / sum(amounts.values()) for lang, amount in amounts.items()}


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """20 MB in which languages stand one after another, in files that seek and files that do not."""
    corpus = tmp_path_factory.mktemp("grouped")
    write(corpus / "a.jsonl", noise("first", 8000) + noise("second", 8000))
    write(corpus / "b.jsonl.gz", gzip.compress(jsonl(noise("packed", 8000)), compresslevel=1))
    table = pa.Table.from_pylist(noise("row", 4000) + noise("late", 4000))
    pq.write_table(table, corpus / "c.parquet", row_group_size=500)
    for k in range(200):
        write(corpus / "tiny" / f"{k}.jsonl", [record | {"lang": "tiny"} for record in noise(str(k), 40)])
    return corpus


def test_sample_is_drawn_from_across_the_corpus(grouped, tmp_path):
    tokpipe.train(grouped, tmp_path, classic=True, vocab_size=300, sample="1MB")
    sample = training_json(tmp_path)["sample"]
    assert 0.98e6 < sample["bytes"] <= 1e6
    assert sample["seen_bytes"] == 20e6
    assert not sample["shares_are_estimates"]
    megabytes = {lang: size / 1e6 for lang, size in by_language(sample, "bytes").items()}
    assert megabytes == pytest.approx(GROUPED_SHARES, abs=0.03)
    assert by_language(sample, "corpus_share") == pytest.approx(GROUPED_SHARES)


def test_past_the_read_budget_it_reads_some_and_says_so(grouped, tmp_path, caplog):
    for workers in (1, 3):
        output = tmp_path / str(workers)
        tokpipe.train(grouped, output, classic=True, vocab_size=300, sample="1MB", read_budget="5MB", workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    sample = training_json(tmp_path / "3")["sample"]
    assert 4e6 < sample["seen_bytes"] < 7e6
    assert sample["shares_are_estimates"]
    assert 0.98e6 < sample["bytes"] <= 1e6
    assert by_language(sample, "corpus_share") == pytest.approx(GROUPED_SHARES, abs=0.04)
    assert "Past the read budget of 5 MB" in caplog.text


def test_a_sample_of_ten_terabytes_reads_gigabytes():
    sources = [Source(f"{k:05}.jsonl.zst", "", 10**9, 0, None) for k in range(10_000)]
    listings = {"": Listing("", sources, [])}
    (reads,) = plan_reads({"": tokpipe.Corpus("x")}, listings, {"": None}, {}, Training(vocab_size=300))
    units = reads.units
    names = [span.source.name for unit in units for span in unit.spans]
    assert 7e9 < sum(unit.size for unit in units) < 8.1e9
    assert len(names) > 1500
    assert names[0] < "00010"
    assert names[-1] > "09990"


def test_the_seed_chooses_the_sample(grouped):
    def fingerprint(seed):
        return tokpipe.train(grouped, vocab_size=600, sample="100KB", seed=seed).fingerprint

    first = fingerprint(seed=1)
    assert fingerprint(seed=1) == first
    assert fingerprint(seed=2) != first


def test_text_that_inflates_past_the_guess_is_still_sampled(tmp_path):
    corpus = write(tmp_path / "a.jsonl.gz", gzip.compress(jsonl([{"text": "so much " * 100}] * 5000)))
    tokpipe.train(corpus, tmp_path / "t", classic=True, vocab_size=258, sample="400KB")
    record = training_json(tmp_path / "t")
    assert 390e3 < record["sample"]["bytes"] <= 400e3
    assert record["merge_counts"] == [100 * record["sample"]["documents"]]


@pytest.mark.parametrize("budget", ["all", "4MB"])
def test_a_huge_document_gets_its_share_and_no_more(budget, tmp_path):
    write(tmp_path / "c/huge.txt", "".join(record["text"] + "é " for record in noise("a", 20_000)))
    write(tmp_path / "c/small.jsonl", noise("b", 19_000))
    tokpipe.train(tmp_path / "c", tmp_path / "t", classic=True, vocab_size=300, sample="1MB", read_budget=budget)
    sample = training_json(tmp_path / "t")["sample"]
    assert 0.98e6 < sample["bytes"] <= 1e6
    assert sample["stored_bytes_read"] < (4.2e6 if budget == "4MB" else 21e6)
    assert shares(sample, "bytes") == pytest.approx({"und": 0.5, "b": 0.5}, abs=0.08)


def test_compressed_files_get_their_share_past_the_budget(tmp_path, caplog):
    for lang, compress in {"plain": bytes, "gz": gzip.compress, "bz2": bz2.compress}.items():
        write(tmp_path / f"c/{lang}.jsonl", compress(jsonl(noise(lang, 12_000))))
    tokpipe.train(tmp_path / "c", tmp_path / "t", vocab_size=300, sample="1MB", read_budget="2MB")
    sample = training_json(tmp_path / "t")["sample"]
    assert list(shares(sample, "seen_bytes").values()) == pytest.approx([1 / 3] * 3, abs=0.06)
    assert "only their start was seen: bz2.jsonl, gz.jsonl" in caplog.text


def test_a_budget_that_meets_no_record_says_so(tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "a " * 2_000_000}])
    with refused(2, "--read-budget"):
        tokpipe.train(corpus, vocab_size=300, read_budget="1KB")


def test_a_document_counts_once_however_many_blocks_have_it(tmp_path, monkeypatch):
    use_small_units(monkeypatch)
    corpus = write(tmp_path / "a.jsonl", noise("a", 500) * 3)
    tokpipe.train(corpus, tmp_path / "t", vocab_size=300)
    sample = training_json(tmp_path / "t")["sample"]
    assert sample["documents"] == 500
    assert sample["repeated_bytes"] == 2 * sample["bytes"]
