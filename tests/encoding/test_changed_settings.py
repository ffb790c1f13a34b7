"""A rerun under other settings: a changed recipe is refused, and changed limits redo what they affect."""

import gzip

import pytest
from rerun_checks import assert_holds_exactly
from support import SAMPLE, cli, contents, jsonl, make_records, manifest, refused, rows, write

import tokpipe


def check_refused_until_overwritten(encode, out, message, **settings):
    encode(report=True)
    before = contents(out)
    with refused(2, message, "--overwrite"):
        encode(**settings)
    assert contents(out) == before

    dataset = encode(overwrite=True, **settings)
    assert len(dataset) == len(rows(out)) == 610
    assert dataset.tokenizer.decode(dataset[0]).startswith("big0 ")
    assert not (out / "report/report.csv").exists()  # it described the old data


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eos": "none"}, "--eos was 1499 and is None"),
        ({"shard_size": "1MB"}, "--shard-size was 30000 and is 1000000"),
        ({"lang": "en"}, "--lang was None and is 'en'"),
    ],
)
def test_another_setting_is_refused_unless_asked_for(settings, message, encode, out):
    check_refused_until_overwritten(encode, out, message, **settings)


def test_another_tokenizer_is_refused_unless_asked_for(encode, out):
    other = tokpipe.train(SAMPLE, vocab_size=300)
    check_refused_until_overwritten(encode, out, "the tokenizer was small", tokenizer=other)


def test_after_bad_input_the_old_dataset_stands_and_skipping_resumes(encode, corpus, out):
    encode()
    bad = write(corpus / "z.jsonl", jsonl(make_records(2, "z")) + b"broken\n")
    with refused(3, "z.jsonl, line 3"):
        encode()
    assert len(tokpipe.Dataset(out)) == 610
    assert len(encode(on_error="skip")) == 612
    assert (out / "rejected.jsonl").exists()
    with refused(3, "z.jsonl, line 3"):  # an earlier skip does not excuse it now
        encode()
    write(bad, make_records(3, "z"))
    encode()
    assert_holds_exactly(out, corpus)
    assert not (out / "rejected.jsonl").exists()


def test_raising_the_size_limit_brings_skipped_documents_in(encode, corpus, out):
    long = {"id": "long", "text": "long " * 40_000, "lang": "en"}
    records = [*make_records(200, "p"), long, *make_records(200, "q")]
    write(corpus / "long.jsonl.gz", gzip.compress(jsonl(records)))
    assert len(encode(on_error="skip", max_document_size="50KB")) == 1010
    encode(on_error="skip")
    assert_holds_exactly(out, corpus)


def test_a_repair_under_another_size_limit_loses_and_doubles_nothing(encode, out, tmp_path):
    uneven_lengths = [1 + number * 7919 % 3000 for number in range(60)]
    records = [{"id": str(i), "text": f"{i} " * length, "lang": "en"} for i, length in enumerate(uneven_lengths)]
    corpus = write(tmp_path / "uneven/a.jsonl.gz", gzip.compress(jsonl(records))).parent
    encode(corpus, max_document_size="9500")
    write(corpus / "b.jsonl", make_records(3))
    encode(corpus)
    assert "also against the source" in cli("verify", out, "--reencode", 99).stderr
    (out / manifest(out)["shards"][2]["file"]).unlink()
    encode(corpus)
    assert_holds_exactly(out, corpus)


def test_a_document_that_was_skipped_for_its_size_does_not_make_every_rerun_work(small, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [*make_records(5), {"text": "long " * 12_000}])
    settings = {"on_error": "skip", "max_document_size": "50KB", "report": False}
    assert len(tokpipe.encode(corpus, small, tmp_path / "d", **settings)) == 5
    assert tokpipe.encode(corpus, small, tmp_path / "d", dry_run=True, **settings)["files_to_encode"] == 0
