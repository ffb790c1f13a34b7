"""The sampler, and what training writes."""

import bz2
import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SAMPLE, cli, contents, jsonl, make_records, refused, write

import tokpipe
from tokpipe.corpus.listing import Listing, Source
from tokpipe.settings import Training
from tokpipe.training.sampling.reads import choose_reads


def account(folder):
    return json.loads((folder / "training.json").read_bytes())


def noise(lang, count):
    rng = random.Random(lang)
    return [{"lang": lang, "text": rng.randbytes(250).hex()} for _ in range(count)]


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """20 MB in which languages stand one after another, in files that seek and files that do not."""
    corpus = tmp_path_factory.mktemp("grouped")
    write(corpus / "a.jsonl", noise("first", 8000) + noise("second", 8000))
    write(corpus / "b.jsonl.gz", gzip.compress(jsonl(noise("packed", 8000)), 1))
    pq.write_table(pa.Table.from_pylist(noise("row", 4000) + noise("late", 4000)), corpus / "c.parquet", 500)
    for k in range(200):
        write(corpus / "tiny" / f"{k}.jsonl", [record | {"lang": "tiny"} for record in noise(str(k), 40)])
    return corpus


SHARES = {"first": 0.2, "second": 0.2, "packed": 0.2, "row": 0.1, "late": 0.1, "tiny": 0.2}


def test_sample_is_drawn_from_across_the_corpus(grouped, tmp_path):
    tokpipe.train(grouped, tmp_path, classic=True, vocab_size=300, sample="1MB")
    sample = account(tmp_path)["sample"]
    assert 0.98e6 < sample["bytes"] <= 1e6 and sample["seen_bytes"] == 20e6 and not sample["shares_are_estimates"]
    languages = sample["languages"]
    assert {lang: row["bytes"] / 1e6 for lang, row in languages.items()} == pytest.approx(SHARES, abs=0.03)
    assert {lang: row["corpus_share"] for lang, row in languages.items()} == pytest.approx(SHARES)


def test_past_the_read_budget_it_reads_a_part_and_says_so(grouped, tmp_path, caplog):
    for workers in (1, 3):
        out = tmp_path / str(workers)
        tokpipe.train(grouped, out, classic=True, vocab_size=300, sample="1MB", read_budget="5MB", workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    sample = account(out)["sample"]
    assert 4e6 < sample["seen_bytes"] < 7e6 and sample["shares_are_estimates"] and 0.98e6 < sample["bytes"] <= 1e6
    assert {lang: row["corpus_share"] for lang, row in sample["languages"].items()} == pytest.approx(SHARES, abs=0.04)
    assert "Past the read budget of 5 MB" in caplog.text


def test_a_sample_of_ten_terabytes_reads_gigabytes():
    sources = [Source(f"{k:05}.jsonl.zst", "", 10**9, 0, None) for k in range(10_000)]
    units = choose_reads(Listing("", sources, []), tokpipe.Corpus("x"), Training(vocab_size=300))
    names = [span.source.name for unit in units for span in unit.spans]
    assert 7e9 < sum(unit.size for unit in units) < 8.1e9
    assert len(names) > 1500 and names[0] < "00010" and names[-1] > "09990"


def test_the_seed_chooses_the_sample(grouped):
    first, again, other = (tokpipe.train(grouped, vocab_size=600, sample="100KB", seed=seed) for seed in (1, 1, 2))
    assert first.fingerprint == again.fingerprint != other.fingerprint


def test_text_that_inflates_past_the_guess_is_still_sampled(tmp_path):
    corpus = write(tmp_path / "a.jsonl.gz", gzip.compress(jsonl([{"text": "so much " * 100}] * 5000)))
    tokpipe.train(corpus, tmp_path / "t", classic=True, vocab_size=258, sample="400KB")
    record = account(tmp_path / "t")
    assert 390e3 < record["sample"]["bytes"] <= 400e3
    assert record["merge_counts"] == [100 * record["sample"]["documents"]]


def test_running_out_of_pairs_saves_warns_and_succeeds(tmp_path):
    done = cli("train", write(tmp_path / "a.txt", "abc abc"), "-o", tmp_path / "t", "--vocab-size", 1000, "--json")
    tokenizer = tokpipe.Tokenizer.load(tmp_path / "t")
    assert "Warning: The sample ran out of pairs" in done.stderr and json.loads(done.stdout)["vocab_size"] == 260
    assert [tokenizer.token_bytes(number) for number in range(256, 260)] == [b"ab", b"abc", b" abc", b"<|endoftext|>"]
    assert account(tmp_path / "t")["merge_counts"] == [2, 2, 1]


def test_special_tokens_come_last():
    tokenizer = tokpipe.train(SAMPLE, vocab_size=400, special=["<s>", "</s>", "<pad é>"])
    assert (tokenizer.vocab_size, tokenizer.eos_id, tokenizer.decode([397, 399])) == (400, 398, "<s><pad é>")
    assert [tokenizer.token_bytes(number) for number in (0, 188, 220)] == [b"!", b"\0", b" "]


@pytest.mark.parametrize("special", ["a", "en"])
def test_a_special_token_cannot_be_a_learned_one(special):
    with refused(2, repr(special), "special"):
        tokpipe.train(SAMPLE, vocab_size=1000, special=[special])


@pytest.mark.parametrize(
    "text", ["a" * 2_000_000, " " * 2_000_000 + "x", "中文字" * 200_000], ids=["a", "blank", "cjk"]
)
def test_one_endless_word_trains_and_encodes(text, tmp_path):
    tokenizer = tokpipe.train(write(tmp_path / "a.txt", text), vocab_size=270, classic=True)
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text and len(ids) < len(text) / 50


def test_a_tokenizer_is_replaced_only_on_request(tmp_path):
    corpus, out = write(tmp_path / "c/a.jsonl", make_records(30)).parent, tmp_path / "t"
    first, before = tokpipe.train(corpus, out, vocab_size=400), contents(out)
    assert tokpipe.train(corpus, out, vocab_size=400).fingerprint == first.fingerprint
    with refused(2, "--vocab-size was 400 and is 500", "--retrain"):
        tokpipe.train(corpus, out, vocab_size=500)
    write(corpus / "b.jsonl", make_records(60))
    with refused(2, "other input files", "--retrain"):
        tokpipe.train(corpus, out, vocab_size=400)
    assert contents(out) == before
    assert tokpipe.train(corpus, out, vocab_size=400, retrain=True).fingerprint != first.fingerprint


def shares(folder, key):
    languages = account(folder)["sample"]["languages"]
    return {lang: row[key] / sum(one[key] for one in languages.values()) for lang, row in languages.items()}


@pytest.mark.parametrize("budget", ["all", "4MB"])
def test_a_huge_document_gets_its_share_and_no_more(budget, tmp_path):
    write(tmp_path / "c/huge.txt", "".join(record["text"] + "é " for record in noise("a", 20_000)))
    write(tmp_path / "c/small.jsonl", noise("b", 19_000))
    tokpipe.train(tmp_path / "c", tmp_path / "t", classic=True, vocab_size=300, sample="1MB", read_budget=budget)
    sample = account(tmp_path / "t")["sample"]
    assert 0.98e6 < sample["bytes"] <= 1e6 and sample["stored_bytes_read"] < (4.2e6 if budget == "4MB" else 21e6)
    assert shares(tmp_path / "t", "bytes") == pytest.approx({"und": 0.5, "b": 0.5}, abs=0.08)


def test_compressed_files_get_their_share_past_the_budget(tmp_path, caplog):
    for lang, pack in {"plain": bytes, "gz": gzip.compress, "bz2": bz2.compress}.items():
        write(tmp_path / f"c/{lang}.jsonl", pack(jsonl(noise(lang, 12_000))))
    tokpipe.train(tmp_path / "c", tmp_path / "t", vocab_size=300, sample="1MB", read_budget="2MB")
    assert list(shares(tmp_path / "t", "seen_bytes").values()) == pytest.approx([1 / 3] * 3, abs=0.06)
    assert "only their start was seen: bz2.jsonl, gz.jsonl" in caplog.text


def test_a_budget_that_meets_no_record_says_so(tmp_path):
    with refused(2, "--read-budget"):
        tokpipe.train(write(tmp_path / "a.jsonl", [{"text": "a " * 2_000_000}]), vocab_size=300, read_budget="1KB")
