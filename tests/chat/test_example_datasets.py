"""A dataset of examples is summed up, shown, resumed and verified."""

import json

import numpy as np
import pytest
from chat_support import (
    CHATML,
    HELLO,
    TWO_TURNS,
    assistant,
    byte_tokenizer,
    encode,
    loaded,
    make_conversations,
    marked,
    user,
)
from support import cli, contents, make_records, manifest, refused, rows_of, stamps, write

import tokpipe

SETTINGS = {"chat": "messages", "shard_size": "8KB", "keep": "score"}
FLAGS = ["--chat", "messages", "--shard-size", "8KB", "--keep", "score"]
GREEN = "\x1b[30;48;5;156m"
COLOUR = {"FORCE_COLOR": "1", "TERM": "xterm-256color"}


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "corpus/a.jsonl", make_conversations(100)).parent


def test_the_summary(corpus, chatml, tmp_path):
    command = ["encode", corpus, "-t", chatml, "-o", tmp_path / "data", *FLAGS, "--json"]
    summary = json.loads(cli(*command).stdout)
    rows = rows_of(tmp_path / "data")
    lengths = [len(row["loss_mask"]) for row in rows]
    trained = sum(sum(row["loss_mask"]) for row in rows)
    assert (summary["trained_tokens"], summary["trained_share"]) == (trained, trained / sum(lengths))
    expected = np.percentile(lengths, [50, 90, 95, 99, 100], method="inverted_cdf").tolist()
    assert summary["length_percentiles"] == dict(zip(["p50", "p90", "p95", "p99", "max"], expected, strict=True))
    assert "warnings" not in summary
    assert json.loads(cli(*command).stdout) == summary | {"shards_written": 0}
    assert f"Trained on  {trained:,} tokens" in cli("info", tmp_path / "data").stdout


def test_what_is_trained_on_is_shown(chatml, tmp_path, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    corpus = write(tmp_path / "a.jsonl", [{"messages": [user("[red]\x1b[2J"), assistant("Hello")]}])
    command = ["encode", corpus, "-t", chatml, "-o", tmp_path / "data", "--chat", "messages", "--no-report"]
    for words in (command, ["trace", tmp_path / "data", "--offset", 0]):
        assert "user\n[red]\\x1b[2J<|im_end|>\n<|im_start|>assistant\n⟦Hello<|im_end|>\n⟧" in cli(*words).stdout
        assert f"{GREEN}Hello<|im_end|>↵\x1b[0m" in cli(*words, env=COLOUR).stdout

    show = ["show", "-t", chatml, "--chat", "messages"]
    summary = json.loads(cli(*show, "-", "--json", input=corpus.read_text()).stdout)
    (row,) = rows_of(tmp_path / "data")
    assert (summary["ids"], summary["loss_mask"]) == (row["input_ids"], row["loss_mask"])
    coloured = cli(*show, json.dumps(HELLO), env=COLOUR).stdout
    assert coloured.count(GREEN) == coloured.count("*") - 1 == 7
    assert "no assistant message" in cli(*show, json.dumps(HELLO[:1]), code=3).stderr
    assert "not one record in JSON" in cli(*show, "Hi", code=3).stderr


def test_any_workers_and_any_way_there_give_the_same_shards(corpus, chatml, tmp_path):
    whole = tokpipe.encode(corpus, chatml, tmp_path / "whole", workers=1, **SETTINGS).path
    assert len(manifest(whole)["shards"]) > 3
    tokpipe.encode(corpus, chatml, tmp_path / "data", part="1/2", **SETTINGS)
    data = tokpipe.encode(corpus, chatml, tmp_path / "data", workers=2, **SETTINGS).path
    assert contents(data / "shards") == contents(whole / "shards")

    before = stamps(data / "shards")
    write(corpus / "b.jsonl", [{"messages": HELLO}])
    assert len(tokpipe.encode(corpus, chatml, data, loss="assistant", **SETTINGS)) == 101
    assert all(stamps(data / "shards")[path] == stamp for path, stamp in before.items() if path.is_file())


def test_workers_that_are_spawned(corpus, chatml, tmp_path, monkeypatch):
    forked = tokpipe.encode(corpus, chatml, tmp_path / "forked", report=False, **SETTINGS).path
    monkeypatch.setattr("tokpipe.storage.stores.Store.in_use", True)
    spawned = tokpipe.encode(corpus, chatml, tmp_path / "spawned", report=False, workers=2, **SETTINGS).path
    assert contents(spawned / "shards") == contents(forked / "shards")


def test_another_loss_or_template_is_refused(tmp_path):
    folder = byte_tokenizer(tmp_path / "t")
    encode([TWO_TURNS], folder, tmp_path)
    with refused(2, "--loss was 'assistant' and is 'last'"):
        encode([TWO_TURNS], folder, tmp_path, loss="last", overwrite=False)
    with refused(2, "the chat template", "--overwrite"):
        encode([TWO_TURNS], byte_tokenizer(folder, "<s>" + CHATML), tmp_path, overwrite=False)


def test_verify_needs_no_template_file_and_its_finds_are_repaired(corpus, chatml, tmp_path):
    template = write(tmp_path / "t.jinja", "{{ bos_token }}{{ strftime_now('%Y') }}" + CHATML)
    data = tokpipe.encode(corpus, chatml, tmp_path / "data", chat_template=template, **SETTINGS).path
    template.rename(tmp_path / "moved.jinja")
    assert json.loads(cli("verify", data, "--reencode", 99, "--json").stdout)["reencoded"] > 3

    before = contents(data / "shards")
    name, content = next(iter(before.items()))
    write(data / "shards" / name, content[:100] + b"x" + content[101:])
    cli("verify", data, code=4)
    tokpipe.encode(corpus, chatml, data, chat_template=tmp_path / "moved.jinja", **SETTINGS)
    assert contents(data / "shards") == before


def test_windows_are_refused(chatml, tmp_path):
    encode([HELLO], chatml, tmp_path)
    with refused(2, "loss mask"):
        tokpipe.Dataset(tmp_path / "data").windows(4)


def test_a_job_with_text_conversations_and_pairs(chatml, tmp_path):
    write(tmp_path / "web.jsonl", make_records(3))
    write(tmp_path / "chat.jsonl", [{"messages": TWO_TURNS}])
    write(tmp_path / "pairs.jsonl", [{"q": "1+1=", "a": "2"}])
    write(tmp_path / "t.jinja", "<s>" + CHATML)
    pair_keys = 'prompt_field = "q", completion_field = "a", chat_template = "none"'
    job = f"""
        corpus = [
            {{ name = "web", paths = "web.jsonl" }},
            {{ name = "chat", paths = "chat.jsonl", chat = "messages", loss = "last" }},
            {{ name = "pairs", paths = "pairs.jsonl", {pair_keys} }},
        ]
        encode = {{ output = "data", tokenizer = "{chatml}", chat_template = "t.jinja", bos = "<s>", report = false }}
        export = {{ output = "hf", format = "hf" }}
    """
    summary = tokpipe.run(write(tmp_path / "job.toml", job))
    assert summary["export"][0]["train"]["documents"] == 5
    (chat,), (pair,) = (
        [marked(row, loaded(chatml)) for row in rows_of(tmp_path / "data" / name)] for name in ("chat", "pairs")
    )
    assert (chat.count("<s>"), chat.partition("⟦")[2], pair) == (1, "No.<|im_end|>\n⟧", "<s>1+1=⟦2</s>⟧")
    with refused(2, "[count] reads plain text, and chat has"):
        tokpipe.run(write(tmp_path / "job.toml", job + f'count = {{ tokenizers = "{chatml}" }}'))
