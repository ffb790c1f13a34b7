"""Files as people save them, and files that are broken."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import resource
import struct
import tarfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from support import cli, jsonl, make_records, manifest, refused, rows, stored, write

import tokpipe

AWKWARD = [" \t padded \n", "nul\0inside", "raw\u2028and\x85breaks", 'say "hi", twice;\r\nor\tnot', "\ufeffmark", " "]
RECORDS = make_records(400) + [{"id": f"x{k}", "text": text, "lang": "en"} for k, text in enumerate(AWKWARD)]
CLEAN = jsonl(RECORDS)
HALVES = CLEAN[:50_001], CLEAN[50_001:]
CODECS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress}


def as_csv(header=("id", "text", "lang"), **dialect):
    table = io.StringIO()
    csv.writer(table, **dialect).writerows([header, *(record.values() for record in RECORDS)])
    return table.getvalue()


def as_table(write_to, records=RECORDS, change=lambda table: table):
    sink = io.BytesIO()
    write_to(change(pa.Table.from_pylist(records)), sink)
    return sink.getvalue()


def parquet(table, sink):
    pq.write_table(table, sink, row_group_size=50)


def ipc(opener):
    def write_to(table, sink):
        with opener(sink, table.schema) as writer:
            writer.write_table(table, max_chunksize=70)

    return write_to


def huge_window():
    parameters = zstandard.ZstdCompressionParameters(window_log=31, hash_log=12, chain_log=12)
    packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    content = packer.compress(CLEAN) + packer.flush()
    assert zstandard.get_frame_parameters(content).window_size == 2**31
    return content


SKIPPABLE = struct.pack("<II", 0x184D2A50, 3) + b"abc"
SAVED = {
    **{f"a.jsonl.{suffix}": pack(CLEAN) for suffix, pack in CODECS.items()},
    **{f"members.jsonl.{suffix}": b"".join(map(pack, HALVES)) for suffix, pack in CODECS.items()},
    "skippable.jsonl.zst": SKIPPABLE + SKIPPABLE.join(map(zstandard.compress, HALVES)) + SKIPPABLE,
    "padded.jsonl.gz": gzip.compress(CLEAN) + bytes(512),
    "really-gzip.jsonl": gzip.compress(CLEAN),
    "really-plain.jsonl.zst": CLEAN,
    "no-extension": CLEAN,
    "Ünï côde [1].JSONL": CLEAN,
    "bom.jsonl": b"\xef\xbb\xbf" + CLEAN,
    "crlf.ndjson": CLEAN.replace(b"\n", b"\r\n"),
    "cr.jsonl": CLEAN.replace(b"\n", b"\r"),
    "blank-lines.jsonl": b"\n" + CLEAN.replace(b"\n", b"\n \r\n\n"),
    "no-final-newline.jsonl": CLEAN[:-1],
    "escaped.jsonl": "\n".join(map(json.dumps, RECORDS)),
    **{f"{name}.jsonl": CLEAN.decode().encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "utf-16.jsonl.gz": gzip.compress(CLEAN.decode().encode("utf-16")),
    "lines.json": CLEAN,
    "array.json": json.dumps(RECORDS),
    "indented.JSON.GZ": gzip.compress(json.dumps(RECORDS, indent=2).encode("utf-8-sig")),
    "jq.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "a.csv": as_csv(),
    "a.tsv": as_csv(delimiter="\t"),
    "semicolons.CSV": as_csv(("ID", " Text ", "LANG"), delimiter=";").encode("utf-8-sig"),
    "unicode-text.csv": as_csv(delimiter="\t").encode("utf-16"),
    "title.csv": "Export of 1 May,,\r\n\r\n" + as_csv(),
    "sep.csv.gz": gzip.compress(("sep=;\n" + as_csv(delimiter=";")).encode()),
    "a.parquet": as_table(parquet),
    "upper.PARQUET": as_table(parquet, change=lambda table: table.rename_columns(["ID", "TEXT", "Lang"])),
    "dictionary.parquet": as_table(parquet, change=lambda t: t.set_column(1, "text", t["text"].dictionary_encode())),
    "binary.parquet": as_table(parquet, change=lambda t: t.set_column(1, "text", t["text"].cast(pa.binary()))),
    "file.arrow": as_table(ipc(pa.ipc.new_file)),
    "stream.arrow": as_table(ipc(pa.ipc.new_stream)),
}


@pytest.fixture
def encode(small, tmp_path):
    def run(corpus, **settings):
        out = tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}"
        tokpipe.encode(corpus, small, out, report=False, **settings)
        return out

    return run


def texts(out):
    return [row["text"] for row in rows(out)]


def rejected(out):
    return [json.loads(line) for line in (out / "rejected.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_the_documents_are_the_same(name, encode, tmp_path):
    path = write(tmp_path / name, SAVED[name])
    assert stored(encode(path)) == RECORDS
    in_parts = encode(path, shard_size="20KB", workers=3)
    assert stored(in_parts) == RECORDS and manifest(in_parts)["totals"]["shards"] > 3


def test_a_zstd_window_of_two_gigabytes(encode, tmp_path):
    assert stored(encode(write(tmp_path / "a.jsonl.zst", huge_window()))) == RECORDS


def test_a_folder_saved_by_datasets(encode, tmp_path):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_list(RECORDS)).save_to_disk(tmp_path / "saved")
    datasets.load_from_disk(tmp_path / "saved").map(lambda row: {"size": len(row["text"])})  # leaves a cache file
    assert len(list(tmp_path.glob("saved/train/*.arrow"))) == 2
    assert stored(encode(tmp_path / "saved")) == RECORDS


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


def test_a_field_whose_type_varies_and_a_line_longer_than_a_chunk(encode, tmp_path):
    records = [{"id": k if k % 2 else f"s{k}", "text": "word " * 20, "x": [k] if k % 3 else "y"} for k in range(2000)]
    records[900]["text"] = "long " * 1_000_000
    out = encode(write(tmp_path / "a.jsonl", records), shard_size="1MB")
    assert [(row["id"], row["text"]) for row in rows(out)] == [(str(r["id"]), r["text"]) for r in records]


def test_language_from_a_flag_or_the_path(encode, tmp_path, caplog):
    corpus = write(tmp_path / "c/de/wiki.de_AT.jsonl", [{"text": "a", "lang": "en"}, {"text": "b"}]).parent.parent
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
    assert found[1]["id"] == "a.jsonl:2" and len({row["id"] for row in found}) == 9000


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
    assert all(name in caplog.text for name in others) and "Passed over" in caplog.text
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
    assert manifest(out)["totals"]["shards"] == 1 and sorted(texts(out)) == sorted(f"file {k}" for k in range(3000))


@pytest.mark.parametrize(
    "name", [*(f"a.jsonl.{suffix}" for suffix in CODECS), "a.parquet", "file.arrow", "stream.arrow", "array.json"]
)
def test_a_file_cut_short_fails_even_when_skipping(name, encode, tmp_path):
    whole = write(tmp_path / name, SAVED[name]).read_bytes()
    for size in (2, len(whole) // 2, len(whole) - 8, len(whole) - 1):
        with refused(3, name):
            encode(write(tmp_path / name, whole[:size]), on_error="skip")
    assert not list(tmp_path.glob("out-*/manifest.json"))


@pytest.mark.parametrize("suffix", CODECS)
def test_a_damaged_second_member_is_not_taken_for_the_end(suffix, encode, tmp_path):
    pack = CODECS[suffix]
    with refused(3, f"a.jsonl.{suffix}", "damaged"):
        encode(write(tmp_path / f"a.jsonl.{suffix}", pack(CLEAN) + b"junk" + pack(CLEAN)[4:]))


def tarred():
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", 'text\nfine\n"open\nmore\n', "line 3 that never closes"),
        ("a.csv", "text,Text,text\na,b,c\n", "2 columns are called 'text'"),
        ("a.csv", "1,first\n2,text\n3,third\n", "full rows stand above it"),
        ("a.csv", "id;body\n1;a\n", "'id', 'body'"),
        ("a.json", '[{"text": "a"}] [{"text": "b"}]', "more after the end"),
        ("a.json", '[{"text": "a"}, {"text" "b"}, {"text": "c"}]', "record 2"),
        ("a.txt.gz", tarred(), "tar archive"),
        ("a.parquet", as_table(parquet, [{"text": 1}]), "int64, not text"),
        ("a.parquet.gz", gzip.compress(as_table(parquet)), "Decompress it"),
        ("a.jsonl", "\n", "no text"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_an_ambiguous_file_is_refused_with_the_cause(name, content, cause, encode, tmp_path):
    with refused(3, cause):
        encode(write(tmp_path / name, content), on_error="skip")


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
    settings, number = {"shard_size": "50KB", "max_document_size": "300KB"}, len(RECORDS) + 2
    with refused(3, f"a.jsonl{suffix}, line {number}: ", BAD_LINES[line], "--on-error skip"):
        encode(path, **settings)
    out = encode(path, on_error="skip", **settings)
    assert stored(out) == RECORDS * 2 and [(r["file"], r["record"]) for r in rejected(out)] == [(path.name, number)]
    books = {"read": 2 * len(RECORDS) + 2, "written": 2 * len(RECORDS), "empty": 1, "rejected": 1, "repaired": 0}
    assert manifest(out)["records"] == books and BAD_LINES[line] in rejected(out)[0]["reason"]


def test_bad_rows_in_tables(encode, tmp_path):
    table = as_table(parquet, [{"text": b"ok"}] * 120 + [{"text": None}, {"text": b"\xff"}, {"text": b"last"}])
    write(tmp_path / "c/a.parquet", table)
    write(tmp_path / "c/b.csv", 'id,text\n1,"two\nlines"\n2,an unquoted, comma\n3,"a" b\n4,end\n')
    with refused(3, "a.parquet, row 121", "null"):
        encode(tmp_path / "c")
    out = encode(tmp_path / "c", on_error="skip", shard_size=300)
    assert texts(out) == ["ok"] * 120 + ["last", "two\nlines", "end"]
    assert [(r["file"], r["record"]) for r in rejected(out)] == [
        ("a.parquet", 121),
        ("a.parquet", 122),
        ("b.csv", 4),
        ("b.csv", 5),
    ]


def test_train_and_report_list_what_they_skip(small, tmp_path):
    path = write(tmp_path / "a.jsonl", CLEAN + b"broken\n")
    tokpipe.train(path, tmp_path / "t", vocab_size=300, on_error="skip", sample="20KB")
    tokpipe.report(path, small, tmp_path / "r", on_error="skip")
    assert [row["record"] for row in rejected(tmp_path / "t") + rejected(tmp_path / "r")] == [len(RECORDS) + 1] * 2


def test_the_budget_for_skipping(encode, tmp_path):
    path = write(tmp_path / "a.jsonl", CLEAN + b"broken\n" * 101)
    for budget in (None, 100, "19%", 0):
        with refused(3, "101 of the 507 records", "--max-rejected"):
            encode(path, on_error="skip", max_rejected=budget)
    assert not list(tmp_path.glob("out-*/manifest.json"))
    assert [len(rejected(encode(path, on_error="skip", max_rejected=budget))) for budget in (101, "20%")] == [101, 101]


@pytest.mark.parametrize("others", [b"", CLEAN], ids=["alone", "among many"])
def test_a_lone_surrogate_is_replaced_and_counted(others, encode, tmp_path, caplog):
    out = encode(write(tmp_path / "a.jsonl", rb'{"text": "a\ud800b\udc00 \ud83d\ude00"}' + b"\n" + others))
    assert texts(out)[0] == "a\ufffdb\ufffd 😀" and manifest(out)["records"]["repaired"] == 2
    assert "Replaced 2 lone surrogates" in caplog.text


def test_a_document_larger_than_a_shard_gets_one(encode, tmp_path):
    records = [{"text": "before"}, {"text": "large " * 100_000}, {"text": "after"}]
    out = encode(write(tmp_path / "a.jsonl", records), shard_size="10KB")
    assert texts(out) == [record["text"] for record in records] and manifest(out)["totals"]["shards"] == 2


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.json.zst", "a.txt.gz", "a.csv.zst"])
def test_an_endless_line_is_refused_under_a_memory_cap(name, small_folder, tmp_path):
    start = {"a.json.zst": b'[{"text": "', "a.csv.zst": b"text\n"}.get(name, b'{"text": "')
    pack = zstandard.compress if name.endswith("zst") else lambda data: zlib.compress(data, wbits=31)
    path = write(tmp_path / name, pack(start) + pack(b"a" * (1 << 26)) * 160)  # 10 GB

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2500 << 20, 2500 << 20))

    done = cli("encode", path, "-t", small_folder, "-o", tmp_path / "out", "--workers", 2, code=3, preexec_fn=cap)
    assert name in done.stderr and "larger than the limit of 256 MB" in done.stderr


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


@pytest.mark.parametrize("title", ["Text", "text,,", "Corpus, text", "Exported Jan 5, 2024, noon", "text;export"])
def test_a_title_is_not_taken_for_the_header(title, encode, tmp_path):
    assert stored(encode(write(tmp_path / "a.csv", f"{title}\r\n{as_csv()}"))) == RECORDS


@pytest.mark.parametrize("header", ["text", "id,text", ",text"])
def test_a_row_that_says_text_is_not_taken_for_the_header(header, encode, tmp_path):
    lines = [f"{k},{word}" if "," in header else word for k, word in enumerate(["text", "a", "Text", "b"])]
    assert texts(encode(write(tmp_path / "a.csv", "\n".join([header, *lines])))) == ["text", "a", "Text", "b"]


def test_blanks_after_delimiters_stay_out_of_labels(encode, tmp_path):
    out = encode(write(tmp_path / "a.csv", "id, text, lang\n1, one, en\n   \n"))
    assert stored(out) == [{"id": "1", "text": " one", "lang": "en"}]


@pytest.mark.parametrize(
    "content",
    [
        '{"meta": {"a": 1}\n, "text": "a"}\n{"text": "b"}',
        '{"text": "a"}\n{\n"text": "b"}',
        '{"text": "a"}{"text": "b"}',
    ],
)
def test_json_objects_need_not_keep_to_lines(content, encode, tmp_path):
    assert texts(encode(write(tmp_path / "a.json", content))) == ["a", "b"]


@pytest.mark.parametrize("first", ["x", "x" * 100_000])
def test_a_carriage_return_ends_lines_only_where_nothing_else_does(first, encode, tmp_path):
    assert texts(encode(write(tmp_path / "a.txt", f"a\r{first}\nb\n"), text_unit="line")) == [f"a\r{first}", "b"]
    assert texts(encode(write(tmp_path / "b.txt", f"{first}\rb\r"), text_unit="line")) == [first, "b"]


def test_paragraphs_keep_their_numbers_past_a_long_one(encode, tmp_path):
    path = write(tmp_path / "a.txt", "one\n\n" + "long\n" * 900_000 + "\nthree\n")
    out = encode(path, text_unit="paragraph", max_document_size="1KB", on_error="skip")
    assert [row["position"] for row in rows(out)] == [1, 3] and rejected(out)[0]["record"] == 2


def test_an_empty_text_file_is_in_the_books(encode, tmp_path, caplog):
    write(tmp_path / "c/a.txt", "")
    records = manifest(encode(write(tmp_path / "c/b.txt", "b").parent))["records"]
    assert (records["read"], records["empty"]) == (2, 1) and "Empty files in the input: a.txt" in caplog.text


def test_what_only_looks_like_text_is_refused(encode, tmp_path):
    with refused(3, "a.txt.gz", "zeros"):
        encode(write(tmp_path / "a.txt.gz", bytes(5000)))
    with refused(3, "--encoding utf-16-le"):
        encode(write(tmp_path / "b.txt", "Он сказал — “да”, и мы пошли домой…".encode("utf-16-le")))
    with refused(2, "a text encoding"):
        encode(tmp_path / "b.txt", encoding="idna")


def test_a_share_is_judged_on_all_records(encode, tmp_path):
    write(tmp_path / "c/a.jsonl", (b"broken" + b" " * 2000 + b"\n") * 150)
    write(tmp_path / "c/b.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 20_000))
    assert len(rejected(encode(tmp_path / "c", on_error="skip", shard_size="100KB", workers=1))) == 150
