"""Word figures that are estimated from a sample, and their intervals."""

import json

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import corpus_slice, write

import tokpipe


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


@pytest.mark.slow
def test_intervals_cover_the_truth(gpt2, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [r for r in corpus_slice(16) if r["lang"] in ("de", "ru", "ko", "ar", "code")])
    data = tokpipe.encode(corpus, gpt2, tmp_path / "d", report=False)
    exact, covered = tokpipe.report(data, word_sample="all"), []
    assert exact["fertility_low"].equals(exact["fertility_high"], check_names=False)
    for seed in range(6):
        sampled = tokpipe.report(data, word_sample="60KB", seed=seed)
        for name in ("words", "tokens_per_word", "fertility", "continued_words"):
            low, high = sampled[f"{name}_low"], sampled[f"{name}_high"]
            covered += list((low <= exact[name]) & (exact[name] <= high))
            assert ((high - low) / exact[name]).median() < 0.15
    assert np.mean(covered) >= 0.9
