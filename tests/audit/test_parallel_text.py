"""Premiums from parallel text."""

import pytest
from audit_support import by_lang, saved_report
from support import petrov_texts, published, refused, write

import tokpipe


@pytest.fixture
def parallel(tmp_path):
    """German lacks text 1, and has a text that English lacks."""
    texts = {"eng_Latn": {0: "a b", 1: "c d e", 2: "f"}, "deu_Latn": {2: "gg hh", 0: "i j k l", 9: "m"}, "x": {7: "n"}}
    return write(
        tmp_path / "p.jsonl",
        [{"n": k, "lang": lang, "text": text} for lang in texts for k, text in texts[lang].items()],
    )


@pytest.mark.slow
def test_petrovs_premiums_and_gini(gpt2, tmp_path):
    corpus = write(
        tmp_path / "a.jsonl", [{"id": 1, "lang": lang, "text": text} for lang, text in petrov_texts().items()]
    )
    table = tokpipe.report(
        corpus, [gpt2, published("cl100k_base.tiktoken")], align="id", reference="en", word_sample="4KB"
    )
    premiums = by_lang(table.filter(tokenizer="gpt2"), "premium")
    assert (round(premiums["hin_Deva"], 2), round(premiums["shn_Mymr"], 2), len(premiums)) == (7.46, 18.76, 204)
    assert table["gini"].unique(maintain_order=True).round(4).to_list() == [0.3753, 0.3316]


@pytest.mark.parametrize("reference", ["en", "eng", "eng_Latn", "EN"])
def test_premium_uses_texts_on_both_sides(reference, parallel, bytewise, tmp_path):
    table = tokpipe.report(parallel, bytewise, tmp_path / "r", align="n", reference=reference, context_window=900)
    columns = (
        "premium",
        "aligned_texts",
        "unaligned_texts",
        "relative_price",
        "relative_attention",
        "context_reference_words",
    )
    assert table.select(columns).rows() == [(3, 2, 2, 3, 9, 200), (1, 3, 0, 1, 1, 600), (None, 0, 4, None, None, None)]
    assert table["gini"][0] == 0.25 and table["language"].to_list() == ["German", "English", None]
    assert "deu_Latn 2, x 4" in " ".join(saved_report(tmp_path / "r")["notes"])


def test_what_cannot_be_aligned_is_refused(parallel, bytewise, tmp_path):
    with refused(2, "none of the languages found"):
        tokpipe.report(parallel, bytewise, align="n", reference="fr")
    with refused(3, "No text in another language"):
        tokpipe.report(parallel, bytewise, align="missing", reference="en")
    with refused(3, "3 texts in", "cannot be aligned"):
        tokpipe.report(parallel, bytewise, align="lang", reference="en")
    both = write(tmp_path / "zh.jsonl", [{"id": 1, "text": "中", "lang": lang} for lang in ("zho_Hans", "zho_Hant")])
    with refused(2, "could be any of zho_Hans, zho_Hant"):
        tokpipe.report(both, bytewise, align="id", reference="zh")


@pytest.mark.parametrize("suffixes", [("dev", "devtest"), ("txt", "txt")])
def test_a_file_per_language(suffixes, bytewise, tmp_path):
    for part, suffix in zip(("dev", "devtest"), suffixes, strict=True):
        write(tmp_path / "c" / part / f"eng_Latn.{suffix}", "a\nbb\nccc\n")
        write(tmp_path / "c" / part / f"fra_Latn.{suffix}", "aa\r\n\r\ncccccc\r\n")
    write(tmp_path / "c/metadata_dev.tsv", "URL\tdomain\n")
    table = tokpipe.report(tmp_path / "c", bytewise, reference="en")
    assert table.select("lang", "premium", "unaligned_texts").rows() == [("eng_Latn", 1, 0), ("fra_Latn", 2, 2)]


def test_findings_keep_a_reference_with_little_text(bytewise, tmp_path):
    records = [{"id": 1, "lang": "en", "text": "a " * 10}, {"id": 1, "lang": "de", "text": "b " * 2000}]
    tokpipe.report(write(tmp_path / "a.jsonl", records), bytewise, tmp_path / "r", align="id", reference="en")
    assert "tokens of English (en), and 1 of 2" in saved_report(tmp_path / "r")["findings"][0]["summary"]


def test_a_label_inside_another_word_of_the_path(bytewise, tmp_path):
    for lang in ("en", "de", "es"):
        write(tmp_path / f"c/dev/{lang}.devtest", "a\nb\n")
    assert tokpipe.report(tmp_path / "c", bytewise, reference="en")["aligned_texts"].to_list() == [2, 2, 2]
