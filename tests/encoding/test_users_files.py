"""A run replaces and removes only what tokpipe wrote, and never reads its own output as input."""

import pytest
from support import SAMPLE, cli, make_records, refused, write

import tokpipe


def test_output_inside_the_corpus_is_not_read(encode, corpus):
    write(corpus / "bad.jsonl", b"broken\n")
    tokenizer = tokpipe.train(corpus, corpus / "t", vocab_size=300, on_error="skip")
    for inputs in (corpus, corpus, f"{corpus}/**/*"):
        assert len(encode(inputs, corpus / "d", tokenizer, on_error="skip", report=True)) == 610
    with refused(2, "own output"):
        encode(next(corpus.glob("d/shards/*")))


def test_a_corpus_folder_called_shards_is_read_every_time(encode, tmp_path):
    root = tmp_path / "root"
    write(root / "shards/a.jsonl", make_records(5))
    assert len(encode(root, root)) == 5
    assert len(encode(root, root)) == 5


@pytest.mark.parametrize(
    "name", ["manifest.json", "report/report.csv", "tokenizer/tokenizer.json", "shards/0000000-000000.parquet"]
)
def test_a_file_of_someone_elses_is_never_replaced(name, encode, out):
    path = write(out / name, "mine")
    with refused(2, str(path), "not written by tokpipe"):
        encode(overwrite=True)
    assert path.read_text() == "mine"


def test_other_verbs_spare_other_peoples_files_too(small, tmp_path):
    mine = [write(tmp_path / name, "mine") for name in ("tokenizer.json", "report.html")]
    with refused(2, "not written by tokpipe"):
        tokpipe.train(SAMPLE, tmp_path, vocab_size=300, retrain=True)
    with refused(2, "not written by tokpipe"):
        tokpipe.report(SAMPLE, small, tmp_path)
    with refused(2, "not written by tokpipe"):
        small.save(tmp_path)
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_notes_in_the_output_survive(encode, corpus, out):
    encode()
    notes = [write(out / name, "mine") for name in ("notes.txt", "shards/notes.txt")]
    (corpus / "big.jsonl").unlink()
    encode()
    cli("gc", out, "--unfinished")
    assert all(path.exists() for path in notes)


def test_a_name_that_tokpipe_gave_up_is_free_again(encode, corpus, out):
    bad = write(corpus / "bad.jsonl", "broken\n")
    encode(on_error="skip")
    bad.unlink()
    encode()
    write(out / "rejected.jsonl", "mine")
    write(corpus / "more.jsonl", make_records(2))
    with refused(2, "rejected.jsonl was not written by tokpipe"):
        encode()
    assert (out / "rejected.jsonl").read_text() == "mine"
