"""Tar and zip archives are read member by member."""

import gzip
import io
import lzma
import tarfile

import pytest
import zstandard
from corpus_files import CLEAN, RECORDS, SAVED, rejected_places, texts
from layouts import DE, EN, labels, plain, tar_of, zip_of
from support import cli, contents, refused, rows, stored, warned, write

import tokpipe

PACKERS = {
    "a.tar": tar_of,
    "a.tgz": lambda members: tar_of(members, "w:gz"),
    "a.tar.bz2": lambda members: tar_of(members, "w:bz2"),
    "a.TAR.XZ": lambda members: tar_of(members, "w:xz"),
    "a.tar.zst": lambda members: zstandard.compress(tar_of(members)),
    "a.zip": zip_of,
    "misnamed.jsonl.gz": lambda members: tar_of(members, "w:gz"),
    "misnamed.jsonl": zip_of,
}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_read_as_its_folder_would_be(name, encode, tmp_path, caplog):
    members = {"./x/a.txt": EN[0], "x/README": "no", "__MACOSX/x/._a.txt": "no", "x/lang=de/b.jsonl": plain(DE)}
    write(tmp_path / "c" / name, PACKERS[name](members))
    found = [(row["source"], row["text"], row["lang"]) for row in rows(encode(tmp_path / "c", shard_size="1KB"))]
    assert found == [(f"{name}/x/a.txt", EN[0], "und"), *((f"{name}/x/lang=de/b.jsonl", text, "de") for text in DE)]
    assert "x/README" in caplog.text
    assert warned(caplog) == []


@pytest.mark.parametrize("name", ["a.tgz", "a.zip"])
def test_members_may_be_saved_in_any_way(name, encode, tmp_path):
    members = {member: content for member, content in SAVED.items() if member != "no-extension"}
    assert stored(encode(write(tmp_path / name, PACKERS[name](members)))) == RECORDS * len(members)


def test_a_large_member_gives_the_same_bytes_for_any_workers(encode, tmp_path):
    path = write(tmp_path / "a.tar", tar_of({"a.jsonl": CLEAN * 30, "b.txt": "end"}))
    one, two = (encode(path, shard_size="1MB", workers=workers) for workers in (1, 2))
    assert contents(one / "shards") == contents(two / "shards")
    assert texts(one) == [record["text"] for record in RECORDS] * 30 + ["end"]


def test_archives_within_archives(encode, tmp_path):
    inner = lzma.compress(tar_of({"1.txt": EN[0], "2.txt": EN[1]}))
    members = {"web/subset00-1_data.xz": inner, "web/noise.gz": gzip.compress(b"no"), "z.zip": zip_of({"3.txt": EN[2]})}
    assert texts(encode(write(tmp_path / "web.tar", tar_of(members)))) == EN
    nested = zip_of({"a.txt": "deep"})
    for _ in range(3):
        nested = zip_of({"a.zip": nested})
    with refused(3, "a.zip/a.zip/a.zip/a.zip", "limit"):
        encode(write(tmp_path / "a.zip", nested))


def test_twins_in_an_archive(encode, tmp_path, caplog):
    encode(write(tmp_path / "a.tar", tar_of({"a.jsonl": CLEAN, "a.jsonl.gz": gzip.compress(CLEAN)})))
    assert "both a.jsonl and a.jsonl.gz" in warned(caplog)[0]


def test_joined_tars_are_read_to_the_end(encode, tmp_path):
    assert texts(encode(write(tmp_path / "a.tar", tar_of({"a.txt": "one"}) + tar_of({"b.txt": "two"})))) == [
        "one",
        "two",
    ]


def test_links_are_not_followed(encode, tmp_path):
    secret = write(tmp_path / "secret.txt", "secret")
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        link = tarfile.TarInfo("link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(secret)
        archive.addfile(link)
    assert texts(encode(write(tmp_path / "a.tar", sink.getvalue() + tar_of({"../a.txt": "one"})))) == ["one"]


TWO = {"a.txt": "one" * 300, "b.txt": "two" * 300}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tar", tar_of(TWO)[:1000]),
        ("a.tar", tar_of(TWO)[:1536]),  # between two members
        ("a.tar", tar_of(TWO)[:1536] + b"x" + tar_of(TWO)[1537:]),  # a header with a wrong checksum
        ("a.tar", b"no archive"),
        ("a.tgz", tar_of(TWO, "w:gz")[:-4]),
        ("a.zip", zip_of(TWO)[:-30]),
        ("a.zip", zip_of(TWO)[:38] + b"x" + zip_of(TWO)[39:]),
    ],
    ids=range(7),
)
def test_damage_is_never_skipped(name, content, encode, tmp_path):
    with refused(3, name, "again"):
        encode(write(tmp_path / name, content), on_error="skip")


@pytest.mark.parametrize("name", ["a.tgz", "a.zip"])
def test_bad_records_and_limits_name_the_member(name, encode, tmp_path):
    path = write(tmp_path / name, PACKERS[name]({"a.jsonl": '{"text": "a"}\n{\n', "b.txt": "x" * 3_000_000}))
    with refused(3, f"{name}/a.jsonl, line 2"):
        encode(path)
    with refused(3, f"{name}/b.txt", "--max-document-size"):
        encode(path, exclude="a.jsonl", max_document_size="1MB")
    out = encode(path, on_error="skip", max_document_size="1MB")
    assert rejected_places(out) == [(f"{name}/a.jsonl", 2), (f"{name}/b.txt", 1)]


def test_a_member_that_needs_a_copy_has_a_limit(encode, tmp_path, monkeypatch):
    monkeypatch.setattr("tokpipe.corpus.members.LARGEST_COPIED_MEMBER", 1000)
    with refused(3, "a.tar/a.parquet", "limit of 1 KB"):
        encode(write(tmp_path / "a.tar", tar_of({"a.parquet": SAVED["a.parquet"]})))


def test_members_whose_names_tell_no_format(encode, tmp_path, caplog):
    path = write(tmp_path / "c/a.zip", zip_of({"a.md": "one", "b.md": "two"}))
    with refused(3, "a.md, b.md", "--input-format"):
        encode(path)
    assert texts(encode(path, input_format="text")) == ["one", "two"]
    write(tmp_path / "c/b.txt", "three")
    assert texts(encode(tmp_path / "c")) == ["three"]
    assert "Most of a.zip" in warned(caplog)[0]
    with refused(3, "sheet.csv is an archive"):
        encode(write(tmp_path / "sheet.csv", zip_of({"xl/workbook.xml": "<x/>"})))


@pytest.mark.parametrize("name", ["a.zip", "misnamed.jsonl"])
def test_excluding_members_redoes_their_archive(name, small, tmp_path, caplog):
    path = write(tmp_path / name, zip_of({"train.jsonl": plain(DE), "test.jsonl": plain(EN)}))
    out = tmp_path / "out"
    tokpipe.encode(path, small, out, report=False)
    assert "--exclude 'test.*'" in warned(caplog)[0]
    tokpipe.encode(path, small, out, report=False, exclude="test.*")
    assert texts(out) == DE
    cli("verify", out, "--reencode", 1)
    assert tokpipe.encode(path, small, out, exclude="test.*", dry_run=True)["files_to_encode"] == 0
    tokpipe.encode(path, small, out, report=False)
    assert texts(out) == DE + EN


def test_an_opus_download_aligns_and_a_leipzig_one_gives_its_sentences(encode, small, tmp_path):
    sides = {"README": "no", "Tales.de-en.xml": "<x/>" * 500}
    opus = write(
        tmp_path / "de-en.txt.zip", zip_of({"Tales.de-en.de": "\n".join(DE), "Tales.de-en.en": "\n".join(EN), **sides})
    )
    assert labels(encode(opus)) == ["de"] * 3 + ["en"] * 3
    assert tokpipe.report(opus, small, reference="en")["premium"].null_count() == 0
    name = "deu_news_2023_10K"
    members = {f"{name}/{name}-{table}.txt": f"1\t{table}\n" for table in ("words", "sentences", "sources", "co_n")}
    leipzig = write(tmp_path / f"{name}.tar.gz", tar_of(members, "w:gz"))
    assert texts(encode(leipzig, header=False, text_field="2")) == ["sentences"]


def test_training_samples_an_archive_from_its_start(tmp_path, caplog):
    path = write(tmp_path / "a.tar", tar_of({f"{number}.jsonl": CLEAN for number in range(8)}))
    assert tokpipe.train(path, vocab_size=300, sample="50KB", read_budget="200KB").vocab_size == 300
    assert "only their start was seen: a.tar" in caplog.text
