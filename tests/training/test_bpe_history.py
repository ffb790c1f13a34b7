"""Looking back at a trained tokenizer's merges."""

import json

from support import SAMPLE, cli, write

import tokpipe
from tokpipe.training.bpe.history import list_merges


def test_merges_down_to_a_least_count_are_listed_with_their_counts(tmp_path):
    corpus = write(tmp_path / "a.txt", "aaa aaa aaa bc bc d")
    tokpipe.train(corpus, tmp_path / "t", vocab_size=400, min_count=3)
    listed = json.loads(cli("merges", tmp_path / "t", "--json").stdout)["merges"]
    assert [tuple(row.values()) for row in listed] == [(256, "a", "a", 6, 3), (257, "aa", "a", 3, 3)]
    first_row = cli("merges", tmp_path / "t", "--first", 1).stdout.splitlines()[1]
    assert first_row.split() == ["256", "6", "3", "a", "+", "a"]


def test_an_extended_tokenizer_has_counts_only_for_its_new_merges(tmp_path):
    tokpipe.train(SAMPLE, tmp_path / "base", vocab_size=260)
    tokpipe.train(SAMPLE, tmp_path / "extended", vocab_size=262, extend=tmp_path / "base")
    listed = list_merges(str(tmp_path / "extended"), split=None, first=None)
    assert [row["id"] for row in listed if row["count"] is None] == [256, 257, 258]
    assert [row["id"] for row in listed if row["count"]] == [260, 261]


def test_show_replays_the_merges(small_folder):
    shown = json.loads(cli("show", "-t", small_folder, "the river, the é", "--steps", "--json").stdout)
    token_counts = [len(step["tokens"]) for step in shown["steps"]]
    assert token_counts[0] == 17
    assert token_counts == sorted(set(token_counts), reverse=True)
    assert shown["steps"][-1]["tokens"] == shown["tokens"]
    assert "Merge " in cli("show", "-t", small_folder, "river", "--steps").stdout
