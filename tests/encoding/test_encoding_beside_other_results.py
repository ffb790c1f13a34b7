"""Encoding into a folder that holds a tokenizer or a report: encode touches only its own files."""

import pytest
from shared_folders import REJECTED, clean_corpus, flawed_corpus, make_result, visible_files
from support import make_records, refused, stamps, stored

pytestmark = pytest.mark.parametrize("kind", ["tokenizer", "report"])


@pytest.mark.parametrize("make_corpus", [clean_corpus, flawed_corpus])
def test_no_rejections_or_the_same_leave_the_other_result_whole(kind, make_corpus, small, tmp_path):
    folder = tmp_path / "result"
    before = make_result(kind, flawed_corpus(tmp_path), small, folder)
    corpus = make_corpus(tmp_path)
    for _ in range(2):  # also when the dataset is up to date
        assert before.items() < make_result("dataset", corpus, small, folder).items()
    assert stored(folder) == make_records(30)


def test_other_rejections_are_refused_until_the_file_is_moved(kind, small, tmp_path):
    folder = tmp_path / "result"
    before = make_result(kind, flawed_corpus(tmp_path), small, folder)
    other = flawed_corpus(tmp_path, "other.jsonl")
    with refused(2, f"belongs to the {kind}", "move that file"):
        make_result("dataset", other, small, folder)
    assert before.items() < visible_files(folder).items()
    shards = stamps(folder / "shards")
    (folder / REJECTED).rename(tmp_path / REJECTED)
    assert b"other.jsonl" in make_result("dataset", other, small, folder)[REJECTED]
    assert stamps(folder / "shards") == shards
