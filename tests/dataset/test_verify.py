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
from tokpipe.settings.verbs import Resources, Verifying


@pytest.fixture
def encode(small, tmp_path):
    write(tmp_path / "c/a.jsonl", make_records(300))

    def run():
        return tokpipe.encode(tmp_path / "c", small, tmp_path / "out", shard_size="30KB", report=False).path

    return run


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def forge(change):
    """Change the ids and make the manifest's hash fit, as a bug in the writer would."""

    def damage(path):
        table, about = pq.read_table(path), manifest(path.parent.parent)
        lists = table["input_ids"].to_pylist()
        change(lists[0])
        pq.write_table(table.set_column(2, "input_ids", pa.array(lists, table["input_ids"].type)), path)
        about["totals"]["stored_bytes"] += path.stat().st_size - about["shards"][1]["size"]
        about["shards"][1] |= {"size": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        write(path.parent.parent / "manifest.json", json.dumps(about))

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip, "SHA-256"),
        (os.unlink, "missing"),
        (forge(lambda ids: ids.insert(0, 1500)), "past the vocabulary"),
        (forge(lambda ids: ids.pop()), "lacks its EOS"),
        (forge(lambda ids: ids.pop(0)), "token counts"),
        (forge(lambda ids: ids.insert(0, ids.pop(1))), "token digest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_shard_is_named_marked_and_repaired(damage, message, encode):
    out = encode()
    good, name = contents(out), manifest(out)["shards"][1]["file"]
    damage(out / name)
    done = cli("verify", out, "--json", code=4)
    assert name in done.stderr and message in json.loads(done.stdout)["problems"][name]
    before = stamps(out / "shards")
    encode()
    redone = [path for path, stamp in stamps(out / "shards").items() if path.is_file() and before.get(path) != stamp]
    assert contents(out) == good and redone == [out / name] and verify(out, Verifying(), Resources())["ok"]


def test_a_damaged_column_name_is_no_traceback(encode):
    out = encode()
    path = out / manifest(out)["shards"][0]["file"]
    path.write_bytes(path.read_bytes().replace(b"input_ids", b"hnput_ids"))
    with refused(3, path.name, "lacks the column input_ids"):
        tokpipe.Dataset(out)[0]


def test_the_rest_of_the_folder_is_checked(encode):
    out = encode()
    good, about = contents(out), manifest(out)
    del about["shards"][0]
    write(out / "manifest.json", json.dumps(about))
    write(out / "tokenizer/tokenizer.json", good["tokenizer/tokenizer.json"] + b" ")
    problems = verify(out, Verifying(), Resources())["problems"]
    assert sorted(problems) == ["manifest.json", "shards/0000000-000000.parquet", "tokenizer"]
    encode()
    assert contents(out) == good
    write(out / "manifest.json", good["manifest.json"][:-50])
    assert "manifest.json is damaged" in cli("verify", out, code=4).stderr


def test_reencoding_finds_a_source_that_changed_unseen(encode, tmp_path):
    out, source = encode(), tmp_path / "c/a.jsonl"
    assert "3 also against the source" in cli("verify", out, "--reencode", 99).stderr
    status, records = source.stat(), make_records(300)[::-1]
    os.utime(write(source, records), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert verify(out, Verifying(), Resources())["ok"]
    assert "its source now gives other ids" in cli("verify", out, "--reencode", 1, code=4).stderr
    assert stored(encode()) == records
    moved = source.parent.rename(tmp_path / "moved")
    assert "--source" in cli("verify", out, "--reencode", 1, code=2).stderr
    assert verify(out, Verifying(reencode=9, source=moved), Resources())["ok"]


def test_a_mark_outlives_a_failed_run(encode, small, tmp_path):
    out = encode()
    before = contents(out / "shards")
    flip(next((out / "shards").iterdir()))
    cli("verify", out, code=4)
    with pytest.raises(tokpipe.TokpipeError):
        tokpipe.encode(tmp_path / "c", small, out, text_field="missing", overwrite=True)
    cli("gc", out, "--unfinished")
    assert contents(encode() / "shards") == before


def test_a_source_that_has_grown_marks_no_shard(encode, tmp_path):
    write(tmp_path / "c/b.jsonl", make_records(3))
    out = encode()
    write(tmp_path / "c/b.jsonl", make_records(4))
    assert "Not compared" in cli("verify", out, "--reencode", 99).stderr
