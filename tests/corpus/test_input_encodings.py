"""Files that are not in plain UTF-8."""

import os

import pytest
from corpus_files import CLEAN, RECORDS, texts
from support import manifest, refused, stored, write

import tokpipe


def test_other_encodings_need_the_flag(encode, tmp_path):
    path = write(tmp_path / "a.csv", "text\nplain\ncafé €\n".encode("cp1252"))
    with refused(3, "a.csv, line 3", "--encoding"):
        encode(path)
    assert texts(encode(path, encoding="cp1252")) == ["plain", "café €"]
    write(path, b"text\nbad \x81\ngood\n")
    assert texts(encode(path, encoding="cp1252", on_error="skip")) == ["good"]
    wide = write(tmp_path / "a.txt", "no mark on this one".encode("utf-16-le"))
    with refused(3, "a.txt", "--encoding utf-16-le"):
        encode(wide)
    assert texts(encode(wide, encoding="utf-16-le")) == ["no mark on this one"]


def test_what_only_looks_like_text_is_refused(encode, tmp_path):
    with refused(3, "a.txt.gz", "zeros"):
        encode(write(tmp_path / "a.txt.gz", bytes(5000)))
    with refused(3, "--encoding utf-16-le"):
        encode(write(tmp_path / "b.txt", "Он сказал — “да”, и мы пошли домой…".encode("utf-16-le")))
    with refused(2, "a text encoding"):
        encode(tmp_path / "b.txt", encoding="idna")


@pytest.mark.parametrize("others", [b"", CLEAN], ids=["alone", "among many"])
def test_a_lone_surrogate_is_replaced_and_counted(others, encode, tmp_path, caplog):
    out = encode(write(tmp_path / "a.jsonl", rb'{"text": "a\ud800b\udc00 \ud83d\ude00"}' + b"\n" + others))
    assert texts(out)[0] == "a\ufffdb\ufffd 😀"
    assert manifest(out)["records"]["repaired"] == 2
    assert "Replaced 2 lone surrogates" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_overrules_the_flag(encoding, encode, tmp_path):
    path = write(tmp_path / "a.txt", "\ufeffcafé €".encode(encoding))
    assert texts(encode(path, encoding="cp1252")) == ["café €"]


@pytest.mark.parametrize(
    ("flag", "encoding"), [("utf-16", "utf-16-be"), ("utf-32", "utf-32-le"), ("utf-8-sig", "utf-8")]
)
def test_a_flag_that_expects_a_mark_does_without(flag, encoding, encode, tmp_path):
    assert texts(encode(write(tmp_path / "a.txt", "café €".encode(encoding)), encoding=flag)) == ["café €"]


def test_json_lines_joined_by_cat_keep_their_marks(encode, tmp_path):
    marked = "\ufeff".encode() + CLEAN
    assert stored(encode(write(tmp_path / "a.jsonl", marked * 2))) == RECORDS * 2


def test_csv_rows_may_start_with_what_looks_like_a_mark(encode, tmp_path):
    path = write(tmp_path / "a.csv", "text\n" + "\ufeffrow\n" * 10_000)
    assert texts(encode(path)) == ["\ufeffrow"] * 10_000


@pytest.mark.parametrize("shard_size", [1, 2, 3, 4, 5])
def test_a_span_may_end_inside_the_mark(shard_size, encode, tmp_path):
    path = write(tmp_path / "a.txt", "\ufeffone\ntwo\n")
    assert texts(encode(path, text_unit="line", shard_size=shard_size)) == ["one", "two"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_an_input_list_in_any_marked_encoding(encoding, encode, tmp_path):
    write(tmp_path / "café.txt", "text")
    listed = write(tmp_path / "inputs", "café.txt\r\n".encode(encoding))
    assert texts(encode(tokpipe.Corpus(input_list=listed))) == ["text"]


def test_an_input_list_may_hold_names_that_are_not_utf8(encode, tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9.txt"), "text")
    listed = write(tmp_path / "inputs", b"caf\xe9.txt\n")
    assert texts(encode(tokpipe.Corpus(input_list=listed))) == ["text"]
