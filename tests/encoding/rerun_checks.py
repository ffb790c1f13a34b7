"""What the tests of reruns ask of a dataset."""

import gzip
import json
import os

import pyarrow.parquet as pq
from support import manifest, stamps, stored


def assert_holds_exactly(dataset, corpus):
    """Assert that a dataset has each document that a corpus has now, once, and no shard beyond its manifest's."""
    records = []
    for path in corpus.rglob("*.jsonl*"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        records += map(json.loads, content.splitlines())
    assert sorted(stored(dataset), key=str) == sorted(records, key=str)
    listed = [os.path.basename(shard["file"]) for shard in manifest(dataset)["shards"]]
    assert sorted(os.listdir(dataset / "shards")) == sorted(listed)


def sources_redone(dataset, stamps_before):
    """Return the sources of the shards that have been written since some stamps were taken."""
    sources = set()
    for path, stamp in stamps(dataset / "shards").items():
        if path.is_file() and stamps_before.get(path) != stamp:
            sources.update(pq.read_table(path)["source"].to_pylist())
    return sources
