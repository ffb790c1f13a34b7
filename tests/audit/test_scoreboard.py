"""The order of the tokenizers, and the verdict."""

import json
import random

import numpy as np
import pytest
from audit_support import flores, saved_report
from support import SAMPLE, cli, from_json, published, write

import tokpipe
from tokpipe.audit.metrics.columns import column_types


def knowing(word, folder):
    """A tokenizer under which one word of two letters is one token, and any other has two."""
    return tokpipe.train(iter([{"text": word}]), folder / word, vocab_size=258, classic=True)


def audited(records, tokenizers, folder, **settings):
    tokpipe.report(write(folder / "a.jsonl", records), tokenizers, folder / "r", **settings)
    return saved_report(folder / "r")


def test_cost_comes_before_evenness(gpt2, tmp_path):
    records = flores("eng_Latn", "hin_Deva", "tha_Thai", "amh_Ethi")
    o200k = published("o200k_base.tiktoken")
    report = audited(records, [gpt2, o200k], tmp_path, align="id", reference="en", baselines=True)
    best, second = report["scoreboard"]
    tokens = [sum(len(tokenizer.encode(one["text"])) for one in records) for tokenizer in (o200k, gpt2)]
    assert [best["tokens"], second["tokens"]] == tokens and second["gini"] < best["gini"]
    assert second["against_best_low"] < second["against_best"] == tokens[1] / tokens[0] < second["against_best_high"]
    assert (best["worst_language"], best["vocab_size"], best["characters_lost"]) == ("amh_Ethi", o200k.vocab_size, 0)
    assert report["verdict"] == f"Use o200k_base: it needs {1 - tokens[0] / tokens[1]:.0%} fewer tokens than gpt2."
    assert not any("need parallel text" in note for note in report["notes"])


@pytest.mark.parametrize(("times", "is_level"), [(1, True), (100, False)])
def test_a_difference_within_the_interval_is_no_win(times, is_level, tmp_path):
    records = [{"text": "ab!"}] * 11 * times + [{"text": "cd!"}] * 9 * times
    report = audited(records, [knowing("cd", tmp_path), knowing("ab", tmp_path)], tmp_path)
    assert [score["tokenizer"] for score in report["scoreboard"]] == ["ab", "cd"]
    assert report["scoreboard"][1]["level_with_best"] == is_level == ("within the 95% interval" in report["verdict"])


def test_the_interval_is_that_of_a_bootstrap_over_documents(tmp_path):
    rng = random.Random(0)
    texts = ["!".join(rng.choices(["ab", "cd", "e"], k=rng.randrange(1, 30))) + "?" for _ in range(400)]
    pair = [knowing("ab", tmp_path), knowing("cd", tmp_path)]
    best, second = audited([{"text": text} for text in texts], pair, tmp_path)["scoreboard"]
    tokens = {tokenizer.name: np.array([len(tokenizer.encode(text)) for text in texts]) for tokenizer in pair}
    draws = np.random.default_rng(0).integers(400, size=(4000, 400))
    ratios = tokens[second["tokenizer"]][draws].sum(axis=1) / tokens[best["tokenizer"]][draws].sum(axis=1)
    interval = [second["against_best_low"], second["against_best_high"]]
    assert interval == pytest.approx(np.percentile(ratios, [2.5, 97.5]), abs=0.001)


def test_one_document_gives_no_interval_and_equals_are_level(tmp_path):
    pair = [knowing("ab", tmp_path), knowing("cd", tmp_path)]
    assert "too few texts to give an interval" in audited([{"text": "ab!"}], pair, tmp_path)["verdict"]
    assert audited([{"text": "xyz!"}], pair, tmp_path)["verdict"].startswith("ab and cd are level")


def test_a_small_loss_is_paid_for(tmp_path):
    def words(*known):
        vocab = {word: number for number, word in enumerate(["[UNK]", *known])}
        model = {"type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]"}
        model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
        return from_json({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})

    report = audited([{"text": "a " * 500 + "bbbbb"}], [words("a"), words("a", "b", "##b")], tmp_path)
    whole, lossy = report["scoreboard"]
    assert (whole["tokens"], lossy["tokens"], lossy["loses_text"]) == (505, 501, [])


def test_a_language_that_is_compared_with_none_is_not_called_the_cheapest(bytewise, tmp_path):
    records = [{"text": "lengthy " * 2000, "lang": "en"}, {"text": "a b", "lang": "de"}]
    assert "cheapest" not in audited(records, bytewise, tmp_path)["findings"][0]["summary"]


def test_it_opens_the_terminal_and_the_json(small_folder, tmp_path):
    knowing("ab", tmp_path)
    command = ["report", SAMPLE, "-t", tmp_path / "ab", "-t", small_folder, "-o", tmp_path / "r"]
    lines = cli(*command).stdout.strip().splitlines()
    report = saved_report(tmp_path / "r")
    assert lines[0] == "Scoreboard" and [line.split()[0] for line in lines[4:6]] == ["small", "ab"]
    assert lines[7] == lines[-1] == report["verdict"]
    assert list(report)[3:5] == ["scoreboard", "verdict"]
    assert json.loads(cli(*command, "--json").stdout)["scoreboard"] == report["scoreboard"]
    assert any("need parallel text" in note for note in report["notes"])
    narrow = cli(*command, env={"COLUMNS": "80", "FORCE_COLOR": "1", "NO_COLOR": "1", "TERM": "dumb"}).stdout
    assert max(map(len, narrow.splitlines())) <= 80


@pytest.mark.parametrize(("kind", "last"), [((False, False), "language"), ((True, False), "unaligned_texts")])
def test_the_new_columns_follow_all_earlier_ones(kind, last):
    assert list(column_types(*kind))[-3:] == [last, "characters_lost", "seen_in_training"]
