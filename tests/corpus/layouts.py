"""Helpers for the tests of corpora as they are published. Their text is model-written."""

import io
import re
import shlex
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
from support import jsonl, rows

DE = ["Der Zug hielt kurz vor der Brücke.", "Im Garten trocknete die Wäsche.", "Niemand öffnete das Tor."]
EN = ["The train stopped short of the bridge.", "Washing dried in the garden.", "Nobody opened the gate."]


def parquet_of(records):
    sink = io.BytesIO()
    pq.write_table(records if isinstance(records, pa.Table) else pa.Table.from_pylist(records), sink)
    return sink.getvalue()


def plain(texts, **fields):
    return [{"text": text, **fields} for text in texts]


def as_bytes(content):
    if isinstance(content, list):
        return jsonl(content)
    return content.encode() if isinstance(content, str) else content


def tar_of(members, mode="w"):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(as_bytes(content))
            archive.addfile(info, io.BytesIO(as_bytes(content)))
    return sink.getvalue()


def zip_of(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, as_bytes(content))
    return sink.getvalue()


def labels(out):
    return [row["lang"] for row in rows(out)]


def advice(warning):
    """Return the flags that a warning ends with, as a shell would split them."""
    return shlex.split(re.search(r".*give (--.*)", warning)[1])
