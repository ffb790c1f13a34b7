"""show with several tokenizers."""

import json
import shutil

import pytest
import tokenizers
from support import ROOT, SAMPLE, cli

import tokpipe

TEXT = "The river 河 rose."


def shown(*arguments):
    return json.loads(cli("show", *arguments, "--json").stdout)


def test_each_is_shown_as_it_is_alone(small_folder):
    other = ROOT / "tests/golden/1/tokenizer"
    results = shown("-t", small_folder, "-t", other, TEXT, "--steps")["tokenizers"]
    blocks = []
    for result, folder in zip(results, (small_folder, other), strict=True):
        alone = shown("-t", folder, TEXT, "--steps")
        assert result == {"tokenizer": folder.name, "count": len(alone["ids"]), "unknown": 0, "changed": False} | alone
        *lines, count = cli("show", "-t", folder, TEXT).stdout.splitlines()
        blocks.append("\n".join([f"{folder.name}: {count}", *lines, ""]))
    assert cli("show", "-t", small_folder, "-t", other, TEXT).stdout == "\n".join(blocks)


@pytest.mark.slow
def test_equal_names_are_told_apart_and_each_has_its_mask(tmp_path):
    first = ROOT / "tests/golden/3/tokenizer"
    both = ["-t", first, "-t", shutil.copytree(first, tmp_path / "tokenizer")]
    pair = ["--prompt-field", "q", "--completion-field", "a", '{"q": "Hi", "a": "Hello"}']
    chat = ["--chat", "m", '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]']
    for record in (pair, chat):
        results = shown(*both, *record)["tokenizers"]
        assert [result["tokenizer"] for result in results] == ["tokenizer (1)", "tokenizer (2)"]
        assert [result["loss_mask"] for result in results] == 2 * [shown("-t", first, *record)["loss_mask"]]
    assert cli("show", *both, *chat).stdout.count("with a * are trained on") == 2


def test_unknown_tokens_are_named_beside_the_count(small_folder, tmp_path):
    library = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "river": 1}, unk_token="[UNK]"))
    library.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    library.save(str(tmp_path / "words.json"))
    both = ["-t", tmp_path / "words.json", "-t", small_folder]
    printed = cli("show", *both, TEXT).stdout
    assert printed.startswith("words: 5 tokens (4 unknown") and printed.count("unknown") == 1
    assert "words is not BPE" in cli("show", *both, TEXT, "--steps", code=2).stderr


def test_dropped_text_is_remarked_on(small_folder, tmp_path):
    tokpipe.train(SAMPLE, tmp_path / "bare", vocab_size=300, normalize="strip-punctuation")
    printed = cli("show", "-t", tmp_path / "bare", "-t", small_folder, "Hi, you!").stdout
    assert "decode to another text" in printed.splitlines()[0] and printed.count("decode to") == 1
