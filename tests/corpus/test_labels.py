"""The ids and languages of documents."""

import pytest
from corpus_files import as_table, parquet
from support import refused, rows, stored, write


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_nested_fields_and_numeric_ids(name, count, encode, tmp_path):
    records = [{"n": 2**60 + k, "doc": {"body": f"text {k}"}, "metadata": {"language": "sw"}} for k in range(count)]
    records[1]["metadata"] = None
    path = write(tmp_path / name, records if name == "a.jsonl" else as_table(parquet, records))
    found = stored(encode(path, text_field="doc.body", id_field="n", lang_field="metadata.language"))
    assert found == [
        {"id": str(2**60 + k), "text": f"text {k}", "lang": "und" if k == 1 else "sw"} for k in range(count)
    ]
    with refused(3, name, "no field 'text'", "'n', 'doc.body', 'metadata.language'", "--text-field"):
        encode(path)


def test_language_from_a_flag_or_the_path(encode, tmp_path, caplog):
    corpus = tmp_path / "c"
    write(corpus / "de/wiki.de_AT.jsonl", [{"text": "a", "lang": "en"}, {"text": "b"}])
    for settings, expected in [
        ({}, ["en", "und"]),
        ({"lang": "fr"}, ["fr", "fr"]),
        ({"lang": "fr", "lang_field": "lang"}, ["en", "fr"]),
        ({"lang_from_path": "folder"}, ["de", "de"]),
        ({"lang_from_path": "stem"}, ["wiki", "wiki"]),
        ({"lang_from_path": r"\.(\w+)\.jsonl$"}, ["de_AT", "de_AT"]),
        ({"lang_field": "language"}, ["und", "und"]),
    ]:
        assert [row["lang"] for row in rows(encode(corpus, **settings))] == expected
    assert "No record has a value in the field 'language'" in caplog.text


def test_documents_without_ids_get_distinct_ones(encode, tmp_path):
    found = rows(encode(write(tmp_path / "a.jsonl", [{"text": "same text"}] * 9000), shard_size="70KB"))
    assert found[1]["id"] == "a.jsonl:2"
    assert len({row["id"] for row in found}) == 9000
