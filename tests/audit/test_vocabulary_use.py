"""What a report says of a vocabulary: its entries, and its curve."""

import polars as pl
from audit_support import by_lang, saved_report
from support import SAMPLE, published, sample_records

import tokpipe


def test_partial_and_unreachable_entries(gpt2, tmp_path):
    tokpipe.report(SAMPLE, [gpt2, published("gpt-neox-olmo.tokenizer.json")], tmp_path)
    found = [(one["partial_entries"], one["unreachable_entries"]) for one in saved_report(tmp_path)["tokenizers"]]
    assert found == [(216, 0), (369, 221)]
    listed = pl.read_csv(tmp_path / "vocabulary.csv").filter(tokenizer="gpt2")
    used = {k for record in sample_records() for k in gpt2.encode(record["text"])}
    assert set(listed.filter(count=0)["id"]) == set(range(50_257)) - used and listed["partial"].sum() == 216


def test_the_curve_is_what_smaller_vocabularies_give(tmp_path):
    large, smaller = (tokpipe.train(SAMPLE, vocab_size=size, classic=True) for size in (1500, 700))
    tokpipe.report(SAMPLE, large, tmp_path, curve_size=700, model_width=100)
    curve = pl.read_csv(tmp_path / "curve.csv")
    assert curve["vocab_size"].unique().sort().to_list() == [700, 1024, 1500]
    for size, tokenizer in ((700, smaller), (1500, large)):
        points = curve.filter(vocab_size=size, embedding_parameters=100 * size)
        assert by_lang(points, "tokens_per_word") == by_lang(tokpipe.report(SAMPLE, tokenizer), "tokens_per_word")
