"""verify finds each kind of damage, and the next run repairs it."""

import hashlib
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli, contents, make_records, manifest, refused, stamps, stored, write

import tokpipe
from tokpipe.dataset.verify import verify
from tokpipe.settings import Resources
from tokpipe.settings.datasets import Verifying


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "corpus/a.jsonl", make_records(300)).parent


@pytest.fixture
def encode(small, corpus, tmp_path):
    """A function that encodes the corpus into three shards, and returns the dataset's folder."""

    def run():
        return tokpipe.encode(corpus, small, tmp_path / "out", shard_size="30KB", report=False).path

    return run


def verified(folder, **settings):
    return verify(folder, Verifying(**settings), Resources())


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def forge(change):
    """Return a function that changes a shard's first ids and makes the manifest fit, as a bug in the writer would."""

    def damage(path):
        table = pq.read_table(path)
        lists = table["input_ids"].to_pylist()
        change(lists[0])
        index = table.schema.get_field_index("input_ids")
        pq.write_table(table.set_column(index, "input_ids", pa.array(lists, table["input_ids"].type)), path)

        folder = path.parent.parent
        forged = manifest(folder)
        (shard,) = [shard for shard in forged["shards"] if folder / shard["file"] == path]
        forged["totals"]["stored_bytes"] += path.stat().st_size - shard["size"]
        shard["size"] = path.stat().st_size
        shard["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
        write(folder / "manifest.json", json.dumps(forged))

    return damage


DAMAGE_BY_MESSAGE = {
    "SHA-256": flip_a_bit,
    "missing": os.unlink,
    "past the vocabulary": forge(lambda ids: ids.insert(0, 1500)),
    "lacks its EOS": forge(lambda ids: ids.pop()),
    "token counts": forge(lambda ids: ids.pop(0)),
    "token digest": forge(lambda ids: ids.insert(0, ids.pop(1))),
}


@pytest.mark.parametrize("message", DAMAGE_BY_MESSAGE)
def test_a_bad_shard_is_named_marked_and_repaired(message, encode):
    out = encode()
    good = contents(out)
    name = manifest(out)["shards"][1]["file"]
    DAMAGE_BY_MESSAGE[message](out / name)
    done = cli("verify", out, "--json", code=4)
    assert name in done.stderr
    assert message in json.loads(done.stdout)["problems"][name]

    before = stamps(out / "shards")
    encode()
    redone = [path for path, stamp in stamps(out / "shards").items() if path.is_file() and before.get(path) != stamp]
    assert contents(out) == good
    assert redone == [out / name]
    assert verified(out)["ok"]


def test_a_damaged_column_name_is_no_traceback(encode):
    out = encode()
    path = out / manifest(out)["shards"][0]["file"]
    path.write_bytes(path.read_bytes().replace(b"input_ids", b"hnput_ids"))
    with refused(3, path.name, "lacks the column input_ids"):
        tokpipe.Dataset(out)[0]


def test_the_rest_of_the_folder_is_checked(encode):
    out = encode()
    good = contents(out)
    without_a_shard = manifest(out)
    del without_a_shard["shards"][0]
    write(out / "manifest.json", json.dumps(without_a_shard))
    write(out / "tokenizer/tokenizer.json", good["tokenizer/tokenizer.json"] + b" ")
    assert sorted(verified(out)["problems"]) == ["manifest.json", "shards/0000000-000000.parquet", "tokenizer"]
    encode()
    assert contents(out) == good
    write(out / "manifest.json", good["manifest.json"][:-50])
    assert "manifest.json is damaged" in cli("verify", out, code=4).stderr


def test_reencoding_finds_a_source_that_changed_unseen(encode, corpus, tmp_path):
    out = encode()
    assert "3 also against the source" in cli("verify", out, "--reencode", 99).stderr

    source = corpus / "a.jsonl"
    status = source.stat()
    records = make_records(300)[::-1]
    write(source, records)
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert verified(out)["ok"]
    assert "its source now gives other ids" in cli("verify", out, "--reencode", 1, code=4).stderr
    assert stored(encode()) == records

    moved = corpus.rename(tmp_path / "moved")
    assert "--source" in cli("verify", out, "--reencode", 1, code=2).stderr
    assert verified(out, reencode=9, source=moved)["ok"]


def test_a_mark_outlives_a_failed_run(encode, small, corpus):
    out = encode()
    before = contents(out / "shards")
    flip_a_bit(next((out / "shards").iterdir()))
    cli("verify", out, code=4)
    with pytest.raises(tokpipe.TokpipeError):
        tokpipe.encode(corpus, small, out, text_field="missing", overwrite=True)
    cli("gc", out, "--unfinished")
    assert contents(encode() / "shards") == before


def test_a_source_that_has_grown_marks_no_shard(encode, corpus):
    write(corpus / "b.jsonl", make_records(3))
    out = encode()
    write(corpus / "b.jsonl", make_records(4))
    assert "Not compared" in cli("verify", out, "--reencode", 99).stderr
