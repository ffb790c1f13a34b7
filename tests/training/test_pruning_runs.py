"""Running prune: what it prints, what a second run does, and what it refuses."""

import random
import re
import shutil

import pytest
from extension_support import id_map
from random_tokenizers import random_sentencepiece
from support import SAMPLE, cli, contents, from_json, make_records, refused, stamps, write
from tokenizer.handmade import document
from training_support import count_tokens, texts_of, training_json, use_small_units

import tokpipe

RECORDS = make_records(20)


def test_the_command_prints_tokens_before_and_after_by_language(small_folder, tmp_path):
    done = cli("prune", small_folder, SAMPLE, "-o", tmp_path, "--vocab-size", 600, "--holdout", "20%", "--workers", 1)
    held_out = training_json(tmp_path)["held_out"]
    assert len(held_out) > 1
    for lang, figures in held_out.items():
        before, after = figures["tokens_before"], figures["tokens"]
        assert before < after
        assert re.search(rf"^{lang} +[\d,]+ +{before:,} +{after:,} +\+{after / before - 1:.1%}", done.stdout, re.M)


def test_the_figures_are_those_of_text_that_was_not_pruned_on(small, tmp_path):
    records = [{"text": f"{number:03} the river rose", "lang": "en"} for number in range(300)]
    pruned = tokpipe.prune(small, records, tmp_path, vocab_size=260, holdout=0.2, workers=1)
    record = training_json(tmp_path)
    figures = record["held_out"]["en"]
    assert figures["documents"] + record["sample"]["documents"] == len(records)
    for key, tokenizer in (("tokens_before", small), ("tokens", pruned)):
        mean = count_tokens(tokenizer, texts_of(records)) / len(records)
        assert figures[key] == pytest.approx(mean * figures["documents"], rel=0.03)


def test_the_same_bytes_for_any_workers(small, tmp_path, monkeypatch):
    use_small_units(monkeypatch)
    for workers in (1, 3):
        tokpipe.prune(small, SAMPLE, tmp_path / str(workers), vocab_size=700, workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


@pytest.mark.parametrize("model", ["bpe", "unigram", "wordpiece"])
def test_a_second_run_keeps_the_result_though_its_base_is_then_loaded(model, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": " ".join(f"w{number}" for number in range(900))}])
    base = tokpipe.train(corpus, tmp_path / "base", model=model, vocab_size=500, workers=1)
    size = base.vocab_size - 20
    first = tokpipe.prune(base, corpus, tmp_path / "p", vocab_size=size, workers=1)
    before = stamps(tmp_path / "p")
    assert tokpipe.prune(tmp_path / "base", corpus, tmp_path / "p", vocab_size=size).fingerprint == first.fingerprint
    assert stamps(tmp_path / "p") == before


def test_a_result_is_replaced_only_on_request(small_folder, tmp_path):
    base = shutil.copytree(small_folder, tmp_path / "base")
    corpus = write(tmp_path / "a.jsonl", RECORDS)
    folder = tmp_path / "p"
    tokpipe.prune(base, corpus, folder, vocab_size=400, workers=1)
    before = contents(folder)
    with refused(2, "--vocab-size was 400 and is 300", "--retrain"):
        tokpipe.prune(base, corpus, folder, vocab_size=300)
    with refused(2, "other input files"):
        tokpipe.prune(base, SAMPLE, folder, vocab_size=400)
    with refused(2, "pruned, and not trained"):
        tokpipe.train(corpus, folder, vocab_size=400)
    write(base / "chat_template.jinja", "{{ messages }}")
    with refused(2, "another configuration"):
        tokpipe.prune(base, corpus, folder, vocab_size=400)
    assert contents(folder) == before

    tokpipe.prune(base, corpus, folder, vocab_size=300, retrain=True, workers=1)
    assert len(id_map(folder)) == 300
    tokpipe.train(corpus, folder, vocab_size=300, retrain=True, workers=1)
    assert not (folder / "id_map.json").exists()


@pytest.mark.parametrize(("size", "message"), [(256, "at least 257"), (1500, "below the 1,500 entries")])
def test_an_impossible_size_is_refused_before_any_writing(size, message, small, tmp_path):
    with refused(2, message):
        tokpipe.prune(small, SAMPLE, tmp_path / "p", vocab_size=size)
    assert not (tmp_path / "p").exists()


def test_neither_the_base_nor_a_users_id_map_is_replaced(small_folder, tmp_path):
    base = shutil.copytree(small_folder, tmp_path / "base")
    write(tmp_path / "mine/id_map.json", "[]")
    before = contents(tmp_path)
    for given in (base, base / "tokenizer.json", tokpipe.Tokenizer.load(base)):
        with refused(2, "holds the tokenizer that is to be pruned"):
            tokpipe.prune(given, SAMPLE, base, vocab_size=300, retrain=True)
    with refused(2, "id_map.json was not written by tokpipe"):
        tokpipe.prune(base, SAMPLE, tmp_path / "mine", vocab_size=300)
    assert contents(tmp_path) == before


def test_a_corpus_without_text_is_refused(small, tmp_path):
    with refused(3, "no text"):
        tokpipe.prune(small, write(tmp_path / "a.jsonl", [{"text": ""}]), vocab_size=300, workers=1)


def test_a_base_that_cannot_be_pruned_is_refused_with_the_reason(tmp_path):
    words = {"type": "WordLevel", "vocab": {"a": 0, "b": 1, "?": 2}, "unk_token": "?"}
    with refused(2, "cannot be pruned", "WordLevel"):
        tokpipe.prune(from_json(document(model=words)), RECORDS, vocab_size=2)
    model = write(tmp_path / "a.model", random_sentencepiece(random.Random(1), "UNIGRAM").SerializeToString())
    with refused(2, "cannot be pruned", "SentencePiece Unigram", "tokenizer.json instead"):
        tokpipe.prune(model, RECORDS, vocab_size=5)
