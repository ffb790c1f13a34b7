"""A report on some of a text's languages."""

import polars as pl
import pytest
from audit_support import saved_report
from polars.testing import assert_frame_equal
from support import SAMPLE, cli, contents, make_records, refused, write

import tokpipe

RECORDS = make_records(600)


@pytest.mark.parametrize("kind", ["corpus", "dataset", "dataset and another tokenizer"])
def test_it_is_as_if_the_other_languages_were_not_there(kind, small, bytewise, tmp_path):
    tokenizers = [small] if kind == "dataset" else [small, bytewise]
    chosen = write(tmp_path / "chosen.jsonl", [record for record in RECORDS if record["lang"] in ("hi", "zh")])
    expected = tokpipe.report(chosen, tokenizers, tmp_path / "expected", word_sample="5KB")
    text = write(tmp_path / "all.jsonl", RECORDS)
    if kind != "corpus":
        text = tokpipe.encode(text, small, tmp_path / "d", shard_size="2KB", report=False)
    found = tokpipe.report(text, tokenizers, tmp_path / "r", only_lang=["hin_Deva", "ZH"], word_sample="5KB")
    assert_frame_equal(found, expected)
    report = saved_report(tmp_path / "r")
    assert report["scoreboard"] == saved_report(tmp_path / "expected")["scoreboard"]
    assert "--only-lang has left out 520 documents in other languages." in report["notes"]


def test_the_reference_stays_and_others_do_not_drift(small, tmp_path):
    parallel = {"align": "passage", "reference": "en"}
    whole = tokpipe.report(SAMPLE / "passages.jsonl", small, tmp_path, **parallel)
    drift = {"max_drift": "0%", "compare_to": tmp_path}
    some = tokpipe.report(SAMPLE / "passages.jsonl", small, only_lang="th", **parallel, **drift)
    assert_frame_equal(some.drop("gini"), whole.filter(pl.col("lang").is_in(["en", "th"])).drop("gini"))


def test_a_label_with_a_slip_is_not_left_out(small):
    records = [{"text": "a", "lang": label} for label in ("en", "en ", "en.", "ｅｎ", "de")]
    assert len(tokpipe.report(iter(records), small, only_lang="en")) == 4


def test_a_language_that_is_not_there_is_refused(small):
    with refused(2, "--only-lang zu is none of the languages found: ar, code, de"):
        tokpipe.report(SAMPLE, small, only_lang=["en", "zu"])


def test_datasets_keep_their_own_reports_and_may_lack_the_language(small, tmp_path):
    english = tokpipe.encode(iter(RECORDS[:4]), small, tmp_path / "english")
    both = tokpipe.encode(iter(RECORDS[:12]), small, tmp_path / "both")
    before = contents(both.path / "report")
    assert "English" not in cli("report", both.path, "--only-lang", "de").stdout
    with refused(2, "the report on all languages"):
        tokpipe.report(both, output=both.path / "report", only_lang="de")
    assert contents(both.path / "report") == before
    assert tokpipe.report([english, both], only_lang="de").select("dataset", "documents").rows() == [("both", 4)]
