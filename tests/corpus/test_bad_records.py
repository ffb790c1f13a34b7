"""Records that are named, or skipped and counted."""

import gzip

import pytest
from corpus_files import CLEAN, RECORDS, as_table, parquet, rejected, rejected_places, texts
from support import manifest, refused, stored, write

import tokpipe

BAD_LINES = {
    b'{"text": "caf\xe9"}': "0xE9",
    b'{"text": "a", "other": "\xff"}': "0xFF",
    b'{"text": null}': "is null",
    b'{"text": 5}': "is a number",
    b'{"body": "a"}': "no field 'text'",
    b'{"text": "cut': "not valid JSON",
    b'{"text": "a"} {"text": "b"}': "not valid JSON",
    b'["text"]': "is an array",
    b'{"text": "a", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "200 levels",
    b'{"text": "' + b"a" * 700_000 + b'"}': "--max-document-size",
}


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("line", BAD_LINES, ids=BAD_LINES.values())
def test_a_bad_record_is_named_or_costs_itself_alone(line, suffix, encode, tmp_path):
    content = CLEAN + b"\n" + line + b"\n" + b'{"text": ""}\n' + CLEAN
    path = write(tmp_path / f"a.jsonl{suffix}", gzip.compress(content) if suffix else content)
    settings = {"shard_size": "50KB", "max_document_size": "300KB"}
    number = len(RECORDS) + 2
    with refused(3, f"a.jsonl{suffix}, line {number}: ", BAD_LINES[line], "--on-error skip"):
        encode(path, **settings)
    out = encode(path, on_error="skip", **settings)
    assert stored(out) == RECORDS * 2
    assert rejected_places(out) == [(path.name, number)]
    books = {"read": 2 * len(RECORDS) + 2, "written": 2 * len(RECORDS), "empty": 1, "rejected": 1, "repaired": 0}
    assert manifest(out)["records"] == books
    assert BAD_LINES[line] in rejected(out)[0]["reason"]


def test_bad_rows_in_tables(encode, tmp_path):
    table = as_table(parquet, [{"text": b"ok"}] * 120 + [{"text": None}, {"text": b"\xff"}, {"text": b"last"}])
    write(tmp_path / "c/a.parquet", table)
    write(tmp_path / "c/b.csv", 'id,text\n1,"two\nlines"\n2,an unquoted, comma\n3,"a" b\n4,end\n')
    with refused(3, "a.parquet, row 121", "null"):
        encode(tmp_path / "c")
    out = encode(tmp_path / "c", on_error="skip", shard_size=300)
    assert texts(out) == ["ok"] * 120 + ["last", "two\nlines", "end"]
    assert rejected_places(out) == [
        ("a.parquet", 121),
        ("a.parquet", 122),
        ("b.csv", 4),
        ("b.csv", 5),
    ]


def test_train_and_report_list_what_they_skip(small, tmp_path):
    path = write(tmp_path / "a.jsonl", CLEAN + b"broken\n")
    tokpipe.train(path, tmp_path / "t", vocab_size=300, on_error="skip", sample="20KB")
    tokpipe.report(path, small, tmp_path / "r", on_error="skip")
    for folder in ("t", "r"):
        assert [row["record"] for row in rejected(tmp_path / folder)] == [len(RECORDS) + 1]


def test_the_budget_for_skipping(encode, tmp_path):
    path = write(tmp_path / "a.jsonl", CLEAN + b"broken\n" * 101)
    for budget in (None, 100, "19%", 0):
        with refused(3, "101 of the 507 records", "--max-rejected"):
            encode(path, on_error="skip", max_rejected=budget)
    assert not list(tmp_path.glob("out-*/manifest.json"))
    for budget in (101, "20%"):
        assert len(rejected(encode(path, on_error="skip", max_rejected=budget))) == 101


def test_a_share_is_judged_on_all_records(encode, tmp_path):
    write(tmp_path / "c/a.jsonl", (b"broken" + b" " * 2000 + b"\n") * 150)
    write(tmp_path / "c/b.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 20_000))
    assert len(rejected(encode(tmp_path / "c", on_error="skip", shard_size="100KB", workers=1))) == 150
