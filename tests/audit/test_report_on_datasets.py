"""A report on a dataset, whose source may be gone."""

import json
import re

import polars as pl
import pytest
from audit_support import saved_report
from polars.testing import assert_frame_equal
from support import cli, make_records, write

import tokpipe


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


def test_other_tokenizers_on_a_dataset_whose_source_is_gone(small, bytewise, tmp_path):
    records = [record | {"id": str(k // 60 * 4 + k % 4)} for k, record in enumerate(make_records(600))]
    corpus, settings = write(tmp_path / "a.jsonl", records), {"align": "id", "reference": "en", "baselines": True}
    expected = tokpipe.report(corpus, [small, bytewise], **settings)
    data = tokpipe.encode(corpus, small, tmp_path / "d", shard_size="30KB", bos="<|endoftext|>", report=False)
    corpus.unlink()
    assert_frame_equal(tokpipe.report(data, bytewise, **settings), expected)


@pytest.mark.parametrize(("word_sample", "word"), [("9KB", "about "), ("all", "")])
def test_findings_say_when_a_figure_is_an_estimate(word_sample, word, small, tmp_path):
    tokpipe.report(write(tmp_path / "a.jsonl", make_records(3000)), small, tmp_path / "r", word_sample=word_sample)
    (findings,) = saved_report(tmp_path / "r")["findings"]
    assert re.search(rf"A word costs {word}\d.*, at {word}\d", findings["summary"])
    assert re.search(rf"needs {word}\d.* holds {word}\d", findings["languages"][0]["cost"])
