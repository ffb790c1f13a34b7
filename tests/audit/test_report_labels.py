"""Language labels in a report: wrong, guessed and hostile ones."""

import csv
import json

import pytest
from audit_support import by_lang
from support import (
    HOSTILE,
    cli,
    make_records,
    refused,
    rows,
    sample_records,
    write,
)

import tokpipe


def test_a_field_that_is_no_language_is_refused(small, tmp_path):
    with refused(3, "5,000", "--lang-field"):
        tokpipe.report(write(tmp_path / "a.jsonl", make_records(5001)), small, lang_field="id")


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


@pytest.fixture(scope="module")
def hostile(small_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    corpus = write(folder / "a.jsonl", [{"text": "some words", "lang": lang} for lang in HOSTILE])
    return folder, cli("report", corpus, "-t", small_folder, "-o", folder).stdout


def test_labels_stay_text_in_the_terminal_and_the_csv(hostile):
    folder, printed = hostile
    assert "\x1b" not in printed and "\u202e" not in printed and r"[red]a\x1b[2J" in printed
    with open(folder / "report.csv", newline="") as file:
        assert {row["lang"] for row in csv.DictReader(file)} == {*HOSTILE, "'=1+1", "'@x"} - {"=1+1", "@x"}
    assert {row["lang"] for row in json.loads((folder / "report.json").read_bytes())["rows"]} == set(HOSTILE)
