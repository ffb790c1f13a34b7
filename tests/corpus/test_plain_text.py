"""What a document is in plain text."""

import pytest
from corpus_files import rejected, texts
from support import manifest, rows, write


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["one\r\n two \r\n\r\n \r\nthree\r\n---\r\nfour\r\n"]),
        ({"text_unit": "line"}, ["one", " two ", " ", "three", "---", "four"]),
        ({"text_unit": "paragraph"}, ["one\r\n two ", "three\r\n---\r\nfour"]),
        ({"separator": r"\n---\n"}, ["one\r\n two \r\n\r\n \r\nthree", "four\r\n"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plain_text(settings, expected, encoding, encode, tmp_path):
    path = write(tmp_path / "a.txt", "one\r\n two \r\n\r\n \r\nthree\r\n---\r\nfour\r\n".encode(encoding))
    assert texts(encode(path, **settings)) == expected


@pytest.mark.parametrize("first", ["x", "x" * 100_000])
def test_a_carriage_return_ends_lines_only_where_nothing_else_does(first, encode, tmp_path):
    assert texts(encode(write(tmp_path / "a.txt", f"a\r{first}\nb\n"), text_unit="line")) == [f"a\r{first}", "b"]
    assert texts(encode(write(tmp_path / "b.txt", f"{first}\rb\r"), text_unit="line")) == [first, "b"]


def test_paragraphs_keep_their_numbers_past_a_long_one(encode, tmp_path):
    path = write(tmp_path / "a.txt", "one\n\n" + "long\n" * 900_000 + "\nthree\n")
    out = encode(path, text_unit="paragraph", max_document_size="1KB", on_error="skip")
    assert [row["position"] for row in rows(out)] == [1, 3]
    assert rejected(out)[0]["record"] == 2


def test_an_empty_text_file_is_in_the_books(encode, tmp_path, caplog):
    write(tmp_path / "c/a.txt", "")
    write(tmp_path / "c/b.txt", "b")
    records = manifest(encode(tmp_path / "c"))["records"]
    assert (records["read"], records["empty"]) == (2, 1)
    assert "Empty files in the input: a.txt" in caplog.text
