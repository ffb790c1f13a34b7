"""Language labels in a report: wrong, guessed and hostile ones."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from audit_support import by_lang
from support import (
    HOSTILE,
    cli,
    make_records,
    refused,
    rows,
    sample_records,
    warned,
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


def labelled(path, labels):
    return write(path, [{"text": f"some words {number}", "lang": label} for number, label in enumerate(labels)])


def test_labels_of_one_language_are_warned_of_with_the_map_that_joins_them(small, tmp_path, caplog):
    corpus = labelled(tmp_path / "a.jsonl", ["hi", "HI", "hin_Deva", "hin_Latn", "ar", "arb_Arab", "arz_Arab"])
    tokpipe.report(corpus, small)
    (warning,) = warned(caplog)
    assert "--lang-map HI=hi,hin_Deva=hi,arb_Arab=ar " in warning
    tokpipe.train(corpus, vocab_size=260)
    assert warned(caplog) == [warning]
    joined = tokpipe.report(corpus, small, lang_map="arb_Arab=ar,hin_Deva=hi,HI=hi")
    assert joined["lang"].to_list() == ["ar", "arz_Arab", "hi", "hin_Latn"] and warned(caplog) == []


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (
            ["Lua", "TeX", "CSS", "en", "HI", "Deu", "fr", "lua_Latn"],
            {"English", "Hindi", "German", "French", "Luba-Lulua"},
        ),
        (["lua", "tex", "python", "rust", "java", "go", "shell", "en"], {"English"}),
        (["lua", "eng"], {"Luba-Lulua", "English"}),
    ],
)
def test_a_programming_language_is_not_named_as_a_rare_human_one(labels, names, small, tmp_path):
    found = tokpipe.report(labelled(tmp_path / "a.jsonl", labels), small)["language"].drop_nulls()
    assert sorted(found) == sorted(names)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_lang_on_labelled_text_is_warned_of(name, small, tmp_path, caplog):
    records = [{"text": "one", "lang": "en"}, {"text": "zwei", "lang": "de"}]
    write(tmp_path / "a.jsonl", records)
    write(tmp_path / "a.csv", "text,lang\none,en\nzwei,de\n")
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    assert by_lang(tokpipe.report(tmp_path / name, small, lang="de"), "documents") == {"de": 2}
    (warning,) = warned(caplog)
    assert "--only-lang de" in warning
    tokpipe.report(tmp_path / name, small, lang="de", lang_field="lang")
    tokpipe.report(write(tmp_path / "b.jsonl", [{"text": "zwei"}]), small, lang="de")
    assert warned(caplog) == []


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
