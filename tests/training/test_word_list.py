"""Reading the domain words of --word and --word-list."""

import json

import pytest
from support import SAMPLE, cli, refused, write

from tokpipe.settings import Training
from tokpipe.training.word_list import domain_words


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_listed_words_follow_the_given_ones_each_once(encoding, tmp_path):
    word_list = write(tmp_path / "words.txt", "naïve\r\n \r\n dog\ncat\n".encode(encoding))
    settings = Training(vocab_size=300, word="cat", word_list=word_list)
    assert domain_words(settings) == ["cat", "naïve", " dog"]


def test_a_missing_list_is_refused(tmp_path):
    with refused(2, "--word-list", "cannot be read"):
        domain_words(Training(vocab_size=300, word_list=tmp_path / "missing.txt"))


def test_a_list_in_another_encoding_is_refused(tmp_path):
    word_list = write(tmp_path / "words.txt", "naïve".encode("latin-1"))
    with refused(2, "--word-list", "UTF-8"):
        domain_words(Training(vocab_size=300, word_list=word_list))


def test_a_list_from_a_pipe_is_in_the_recipe(tmp_path):
    command = ["train", SAMPLE, "-o", tmp_path, "--vocab-size", 300, "--word-list", "/dev/stdin"]
    cli(*command, input="aspirin\n")
    assert json.loads((tmp_path / "training.json").read_bytes())["settings"]["word"] == ["aspirin"]
    cli(*command, input="aspirin\n")
    assert "other settings" in cli(*command, input="codeine\n", code=2).stderr
