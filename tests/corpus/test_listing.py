"""Which files are read."""

import os

import pytest
from corpus_files import RECORDS, texts
from support import manifest, refused, rows, stored, write

import tokpipe


def test_folders_globs_and_lists(encode, tmp_path, caplog):
    corpus = tmp_path / "c"
    for name in ("a.txt", "sub/b.txt", "sub/license_plates.txt"):
        write(corpus / name, name)
    others = ["README.txt", "README.md", "LICENSE", "_SUCCESS", "SHA256SUMS", "checksums.txt", "a.txt.md5", "x.png"]
    for name in [*others, ".git/config.txt", "sub/_temporary/b.txt"]:
        write(corpus / name, "not data")
    (corpus / "sub/loop").symlink_to(corpus)
    everything = ["a.txt", "sub/b.txt", "sub/license_plates.txt"]
    assert texts(encode(corpus)) == [row["source"] for row in rows(encode(corpus))] == everything
    assert all(name in caplog.text for name in others)
    assert "Passed over" in caplog.text
    (corpus / "sub/loop").unlink()
    assert texts(encode([corpus, corpus / "a.txt", f"{corpus}/**/*.txt"])) == everything
    assert texts(encode(f"{corpus}/**/*.txt")) == everything
    assert texts(encode(f"{corpus}/sub/b*")) == ["sub/b.txt"]
    listed = write(tmp_path / "inputs.txt", "\ufeff# mine\r\nc/sub\r\n\r\nc/README.txt\r\n")
    assert texts(encode(tokpipe.Corpus(input_list=listed))) == ["not data", *everything[1:]]
    with refused(2, "x.png", "--input-format"):
        encode(corpus / "x.png")
    with refused(3, "README.md", "no data files"):
        encode(f"{corpus}/*.md")


def test_a_file_name_that_is_not_utf8(encode, tmp_path):
    write(tmp_path / "c" / os.fsdecode(b"caf\xe9.txt"), "text")
    assert [(row["source"], row["text"]) for row in rows(encode(tmp_path / "c"))] == [("caf\\xe9.txt", "text")]


def test_tiny_files_share_shards(encode, tmp_path):
    for k in range(3000):
        write(tmp_path / f"c/{k % 7}/{k}.txt", f"file {k}")
    out = encode(tmp_path / "c")
    assert manifest(out)["totals"]["shards"] == 1
    assert sorted(texts(out)) == sorted(f"file {k}" for k in range(3000))


@pytest.mark.parametrize("pattern", ["**/*.jsonl", "**/*", "**", "*/**/*.jsonl"])
def test_a_glob_passes_over_what_a_folder_does(pattern, encode, tmp_path):
    write(tmp_path / "c/a/real.jsonl", RECORDS[:3])
    for junk in ("_temporary/0", ".git", "a/.hidden"):
        write(tmp_path / "c" / junk / "part.jsonl", RECORDS[:3])
    (tmp_path / "c/a/up").symlink_to("..")
    (tmp_path / "c/a/here").symlink_to(".")
    assert stored(encode(tmp_path / "c" / pattern)) == RECORDS[:3]


def test_data_named_like_prose_is_data(encode, tmp_path):
    for name in ("license-mit.jsonl", "readme.jsonl", "README.txt", "LICENSE-MIT.txt"):
        write(tmp_path / "c" / name, [{"text": name}])
    assert texts(encode(tmp_path / "c")) == ["license-mit.jsonl", "readme.jsonl"]
