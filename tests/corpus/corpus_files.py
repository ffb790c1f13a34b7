"""The same records as people save them, and ways to look at what was made of them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from support import jsonl, make_records, rows

AWKWARD = [" \t padded \n", "nul\0inside", "raw\u2028and\x85breaks", 'say "hi", twice;\r\nor\tnot', "\ufeffmark", " "]
RECORDS = make_records(400) + [{"id": f"x{k}", "text": text, "lang": "en"} for k, text in enumerate(AWKWARD)]
CLEAN = jsonl(RECORDS)
HALVES = CLEAN[:50_001], CLEAN[50_001:]
CODECS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress}


def as_csv(header=("id", "text", "lang"), **dialect):
    """Return RECORDS as CSV."""
    table = io.StringIO()
    csv.writer(table, **dialect).writerows([header, *(record.values() for record in RECORDS)])
    return table.getvalue()


def as_table(write_to, records=RECORDS, change=lambda table: table):
    """Return the bytes that `write_to` writes for the records, after `change` to their Arrow table."""
    sink = io.BytesIO()
    write_to(change(pa.Table.from_pylist(records)), sink)
    return sink.getvalue()


def parquet(table, sink):
    pq.write_table(table, sink, row_group_size=50)


def ipc(opener):
    """Return a writer of Arrow files or streams, for `as_table`."""

    def write_to(table, sink):
        with opener(sink, table.schema) as writer:
            writer.write_table(table, max_chunksize=70)

    return write_to


def with_dictionary_text(table):
    return table.set_column(1, "text", table["text"].dictionary_encode())


def with_binary_text(table):
    return table.set_column(1, "text", table["text"].cast(pa.binary()))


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
    "dictionary.parquet": as_table(parquet, change=with_dictionary_text),
    "binary.parquet": as_table(parquet, change=with_binary_text),
    "file.arrow": as_table(ipc(pa.ipc.new_file)),
    "stream.arrow": as_table(ipc(pa.ipc.new_stream)),
}


def texts(out):
    """Return the documents of a dataset."""
    return [row["text"] for row in rows(out)]


def rejected(out):
    """Return the rows of an output folder's rejected.jsonl."""
    return [json.loads(line) for line in (out / "rejected.jsonl").read_text().splitlines()]


def rejected_places(out):
    return [(row["file"], row["record"]) for row in rejected(out)]
