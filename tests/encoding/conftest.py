import gzip

import pytest
from support import jsonl, make_records, write

import tokpipe


@pytest.fixture
def corpus(tmp_path):
    """610 documents: a file that is cut into spans, one that is cut as it is inflated, and two that share a shard."""
    write(tmp_path / "corpus/big.jsonl", make_records(300, "big"))
    write(tmp_path / "corpus/packed.jsonl.gz", gzip.compress(jsonl(make_records(300, "packed"))))
    write(tmp_path / "corpus/small/a.jsonl", make_records(5, "a"))
    write(tmp_path / "corpus/small/b.jsonl", make_records(5, "b"))
    return tmp_path / "corpus"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def encode(small, corpus, out):
    """tokpipe.encode, by default of `corpus` into `out`, in small shards and with no report."""

    def run(inputs=corpus, folder=out, tokenizer=small, shard_size="30KB", report=False, **settings):
        return tokpipe.encode(inputs, tokenizer, folder, shard_size=shard_size, report=report, **settings)

    return run
