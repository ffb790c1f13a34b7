"""Known values, parallel text, intervals, baselines, the vocabulary curve and thresholds."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import (
    SAMPLE,
    cli,
    corpus_slice,
    from_json,
    make_records,
    petrov_texts,
    published,
    read_records,
    refused,
    rows,
    sample_records,
    shared,
    write,
)

import tokpipe
from tokpipe.text.languages import closest_matching, language_name, matching


def saved(folder):
    return json.loads((folder / "report.json").read_bytes())


def by_lang(table, column):
    return dict(table.select("lang", column).rows())


def test_gpt2_on_gold_words(gpt2, tmp_path):
    english = [r for r in read_records(shared("gold-words/ud-test.jsonl.zst")) if r["lang"] == "en"]
    words = [word for record in english for word in record["words"]]
    running = tokpipe.report(write(tmp_path / "a.jsonl", english), gpt2)
    assert round(running["tokens"][0] / len(words), 3) == 1.247
    alone = tokpipe.report(write(tmp_path / "b.txt", " " + " ".join(words)), gpt2, words="whitespace")
    assert (round(alone["fertility"][0], 3), round(alone["continued_words"][0], 3)) == (1.108, 0.074)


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


def test_partial_and_unreachable_entries(gpt2, tmp_path):
    tokpipe.report(SAMPLE, [gpt2, published("gpt-neox-olmo.tokenizer.json")], tmp_path)
    found = [(one["partial_entries"], one["unreachable_entries"]) for one in saved(tmp_path)["tokenizers"]]
    assert found == [(216, 0), (369, 221)]
    listed = pl.read_csv(tmp_path / "vocabulary.csv").filter(tokenizer="gpt2")
    used = {k for record in sample_records() for k in gpt2.encode(record["text"])}
    assert set(listed.filter(count=0)["id"]) == set(range(50_257)) - used and listed["partial"].sum() == 216


@pytest.fixture
def parallel(tmp_path):
    """German lacks text 1, and has a text that English lacks."""
    texts = {"eng_Latn": {0: "a b", 1: "c d e", 2: "f"}, "deu_Latn": {2: "gg hh", 0: "i j k l", 9: "m"}, "x": {7: "n"}}
    return write(
        tmp_path / "p.jsonl",
        [{"n": k, "lang": lang, "text": text} for lang in texts for k, text in texts[lang].items()],
    )


@pytest.fixture(scope="module")
def bytewise():
    return tokpipe.train(SAMPLE, vocab_size=257)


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
    assert "deu_Latn 2, x 4" in " ".join(saved(tmp_path / "r")["notes"])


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


def test_labels_are_named_and_never_merged():
    labels = ["en", "en-GB", "zho_Hans", "zho_Hant", "arb_Arab", "arz_Arab", "aka_Latn", "twi_Latn", "sr", "code", "de"]
    expected = {
        "ENG": ["en", "en-GB"],
        "en_gb": ["en-GB"],
        "zh-Hant": ["zho_Hant"],
        "ar": ["arb_Arab"],
        "ak": ["aka_Latn"],
        "srp_Latn": [],
        "ger": ["de"],
        "CODE": ["code"],
    }
    assert {query: matching(query, labels) for query in expected} == expected
    assert closest_matching("eng", labels) == ["en"]
    names = [language_name(label) for label in ("cmn_hant", "kas_Deva", "el", "pt-BR", "code", "007", "")]
    assert names == [
        "Mandarin Chinese, Traditional",
        "Kashmiri, Devanagari",
        "Modern Greek",
        "Portuguese, BR",
        "",
        "",
        "",
    ]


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


def test_lengths_are_percentiles_of_documents(bytewise, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "a" * size} for size in [*range(1, 99), 70_001, 70_001]])
    row = tokpipe.report(corpus, bytewise).row(0, named=True)
    assert (row["length_p50"], row["length_p90"], row["length_p99"]) == (50, 90, pytest.approx(70_001, rel=5e-4))


def test_unknown_tokens_and_round_trips_also_without_the_source(tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0, "[UNK]": 1}, "unk_token": "[UNK]"}
    lossy = from_json({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    corpus = write(tmp_path / "a.jsonl", [{"text": text} for text in ("a a", "a  a", "a b c", "a")])
    expected = tokpipe.report(corpus, lossy).select("unknown_rate", "round_trip")
    data = tokpipe.encode(corpus, lossy, tmp_path / "d", eos="none")
    corpus.unlink()
    assert expected.row(0) == tokpipe.report(data, output=tmp_path / "r").select(expected.columns).row(0) == (0.25, 0.5)
    assert "decoded from the ids" in saved(tmp_path / "r")["notes"][-1]


def test_other_tokenizers_on_a_dataset_whose_source_is_gone(small, bytewise, tmp_path):
    records = [record | {"id": str(k // 60 * 4 + k % 4)} for k, record in enumerate(make_records(600))]
    corpus, settings = write(tmp_path / "a.jsonl", records), {"align": "id", "reference": "en", "baselines": True}
    expected = tokpipe.report(corpus, [small, bytewise], **settings)
    data = tokpipe.encode(corpus, small, tmp_path / "d", shard_size="30KB", bos="<|endoftext|>", report=False)
    corpus.unlink()
    assert_frame_equal(tokpipe.report(data, bytewise, **settings), expected)


def test_baselines(bytewise, tmp_path):
    records = [{"text": f"thé same old word{k}"} for k in range(400)]
    table = tokpipe.report(write(tmp_path / "a.jsonl", records), bytewise, baselines=True)
    ours, by_byte, by_character, by_word = table.rows(named=True)
    assert table["tokenizer"].to_list()[1:] == ["bytes", "characters", "words"]
    assert all(by_byte[name] == ours[name] for name in ("tokens", "tokens_per_word", "fertility", "continued_words"))
    assert by_character["tokens"] == by_byte["tokens"] - 400 and by_character["characters_per_token"] == 1
    assert (by_word["tokens_per_word"], by_word["unknown_rate"]) == (1, 0.25)


def test_the_curve_is_what_smaller_vocabularies_give(tmp_path):
    large, smaller = (tokpipe.train(SAMPLE, vocab_size=size, classic=True) for size in (1500, 700))
    tokpipe.report(SAMPLE, large, tmp_path, curve_size=700, model_width=100)
    curve = pl.read_csv(tmp_path / "curve.csv")
    assert curve["vocab_size"].unique().sort().to_list() == [700, 1024, 1500]
    for size, tokenizer in ((700, smaller), (1500, large)):
        points = curve.filter(vocab_size=size, embedding_parameters=100 * size)
        assert by_lang(points, "tokens_per_word") == by_lang(tokpipe.report(SAMPLE, tokenizer), "tokens_per_word")


def test_guessed_labels_are_marked(small, small_folder, tmp_path):
    records = [r for r in sample_records() if r["lang"] in ("en", "ru", "ja")]
    unlabelled = [*({"text": r["text"]} for r in records), {"text": records[0]["text"], "lang": "xx"}, {"text": "1 ?"}]
    corpus = write(tmp_path / "a.jsonl", unlabelled)
    printed = cli("encode", corpus, "-t", small_folder, "-o", tmp_path / "d", "--detect-lang").stdout
    expected = [*((r["lang"], True) for r in records), ("xx", False), ("und", False)]
    assert [(row["lang"], row["lang_guessed"]) for row in rows(tmp_path / "d")] == expected
    assert "Russian (ru) ?" in printed and "guessed by py3langid" in printed
    assert by_lang(tokpipe.report(corpus, small, detect_lang=True), "guessed_documents") == {
        "en": 4,
        "ja": 4,
        "ru": 4,
        "und": 0,
        "xx": 0,
    }
    tokpipe.train(corpus, tmp_path / "t", vocab_size=300, detect_lang=True)
    assert (
        json.loads((tmp_path / "t/training.json").read_bytes())["sample"]["languages"]["ru"]["seen_guessed_documents"]
        == 4
    )


def test_a_maximum(small_folder, tmp_path):
    command = ["report", SAMPLE, "-t", small_folder, "-o", tmp_path]
    for _ in range(2):  # also when the report is up to date
        failed = cli(
            *command, "--max", "fertility:ENG=1.01", "--max", "fertility=99", "--max", "fertility:zu=9", code=4
        )
        assert "fertility of en is" in failed.stderr and "zu could not be measured" in failed.stderr
    assert [breach["lang"] for breach in saved(tmp_path)["breaches"]] == ["en", "zu"]
    worst = max(saved(tmp_path)["rows"], key=lambda row: row["fertility"])
    limits = {"fertility": worst["fertility"] - 1e-6}
    with refused(4, f"fertility of {worst['lang']} is"):
        tokpipe.report(SAMPLE, small_folder, max=limits)
    assert len(tokpipe.report(SAMPLE, small_folder, max=limits | {f"fertility:{worst['lang']}": 99})) == 15
    assert "'fertility'" in cli(*command, "--max", "fertilty=2", code=2).stderr


def test_drift_in_a_scheduled_job(small_folder, tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "c")
    tokpipe.report(tmp_path / "c", small_folder, tmp_path / "accepted")
    job = f"corpus.paths = 'c'\n[report]\noutput = 'r'\ntokenizers = '{small_folder}'\n"
    job += "max_drift = '5%'\ncompare_to = 'accepted'"
    cli("run", write(tmp_path / "job.toml", job))
    write(tmp_path / "c/junk.jsonl", [{"lang": "de", "text": "qzxqzxqzxqzxqzx " * 99}])
    errors = [
        line for line in cli("run", tmp_path / "job.toml", code=4).stderr.splitlines() if line.startswith("Error")
    ]
    assert len(errors) == 1 and "tokens_per_word of de went from" in errors[0]
    with refused(2, "Compare to a copy"):
        tokpipe.report(SAMPLE, small_folder, tmp_path / "r", max_drift=0.1, compare_to=tmp_path / "r")


def test_findings_keep_a_reference_with_little_text(bytewise, tmp_path):
    records = [{"id": 1, "lang": "en", "text": "a " * 10}, {"id": 1, "lang": "de", "text": "b " * 2000}]
    tokpipe.report(write(tmp_path / "a.jsonl", records), bytewise, tmp_path / "r", align="id", reference="en")
    assert "tokens of English (en), and 1 of 2" in saved(tmp_path / "r")["findings"][0]["summary"]


def test_a_tokenizers_own_prefix_space_is_not_charged(tmp_path):
    mistral = published("mistral-v1.sentencepiece.model")
    table = tokpipe.report(write(tmp_path / "a.txt", "The river rose 中"), mistral)
    assert (
        mistral.encode("中")[0] == mistral.token_id(" ") and table["fertility"][0] == 1.25
    )  # only 中 has a lone space


def test_a_label_inside_another_word_of_the_path(bytewise, tmp_path):
    for lang in ("en", "de", "es"):
        write(tmp_path / f"c/dev/{lang}.devtest", "a\nb\n")
    assert tokpipe.report(tmp_path / "c", bytewise, reference="en")["aligned_texts"].to_list() == [2, 2, 2]


def test_a_region_can_tell_the_script():
    labels = ["zh-TW", "zh-CN", "ko"]
    assert [matching(query, labels) for query in ("zho_Hant", "zho_Hans", "kor_Hang")] == [[one] for one in labels]
