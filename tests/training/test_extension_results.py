"""What every --extend tells its user: the id map, the figures and the warnings."""

import json
import logging

import pytest
from extension_support import (
    assert_maps_to_the_same_bytes,
    assert_peers_agree,
    corpus_of,
    id_map,
    in_transformers,
    sentences,
)
from support import SAMPLE, cli, contents, from_json, inflate, refused, shared, warned, write
from training_support import assert_hugging_face_agrees, count_tokens, texts_of, tokens_of, training_json

import tokpipe
from tokpipe.settings import Training
from tokpipe.training.bpe.vocabulary import TokenizerBuilder
from tokpipe.training.extension.base import load_base
from tokpipe.training.extension.choosing import extension_for

GPT2_SIZE = 50_257


@pytest.fixture(scope="module")
def gpt2_path():
    return shared("tokenizers/gpt2.tokenizer.json.zst")


def test_the_id_map_covers_gaps_parts_of_characters_and_added_tokens(small_folder, tmp_path):
    file = json.loads((small_folder / "tokenizer.json").read_bytes())
    file["model"]["vocab"]["<|endoftext|>"] = 1510
    base = write(tmp_path / "base.json", json.dumps(file))
    corpus = corpus_of(tmp_path, "tam_Taml")
    new = tokpipe.train(corpus, tmp_path / "t", extend=base, vocab_size=1700, special="<|new|>", word="tokpipe")
    old = from_json(file)
    assert_maps_to_the_same_bytes(tmp_path / "t", old, new)
    assert new.token_bytes(1511) == "க".encode()[:2]
    assert id_map(tmp_path / "t")[-1] == old.encode("<|new|>")


def test_a_folder_without_an_id_map_is_kept(small_folder, tmp_path):
    settings = {"extend": small_folder, "vocab_size": 1550, "word": "tokpipe"}
    tokpipe.train(SAMPLE, tmp_path, **settings)
    assert "whole_words" not in training_json(tmp_path)["settings"]
    (tmp_path / "id_map.json").unlink()
    before = contents(tmp_path)
    tokpipe.train(SAMPLE, tmp_path, **settings)
    assert contents(tmp_path) == before
    with refused(2, "--whole-words"):
        tokpipe.train(SAMPLE, tmp_path, whole_words=True, **settings)


def test_the_command_logs_new_merges_and_warns_of_cut_marks(gpt2_path, tmp_path):
    corpus = corpus_of(tmp_path, "hin_Deva")
    options = ["--extend", gpt2_path, "--vocab-size", GPT2_SIZE + 200, "--holdout", 0.1, "--json"]
    done = cli("train", corpus, "-o", tmp_path / "t", *options)
    summary = json.loads(done.stdout)
    (figures,) = summary["held_out"].values()
    assert summary["merges"] == 200
    assert "Learning merges: 200 merges" in done.stderr
    assert f"hin_Deva: {figures['tokens_before']:,} tokens before, {figures['tokens']:,} after" in done.stderr
    (warning,) = summary["warnings"]
    assert "cuts combining marks" in warning
    assert "--split o200k" in warning


def test_without_held_out_text_the_sample_is_scored(small, small_folder, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tokpipe")
    new = tokpipe.train(corpus_of(tmp_path, "tam_Taml"), extend=small_folder, vocab_size=1700)
    texts = texts_of(sentences("tam_Taml")[:400])
    assert f"tam_Taml: {count_tokens(small, texts):,} tokens before, {count_tokens(new, texts):,} after" in caplog.text
    assert warned(caplog) == []  # its split keeps marks


def test_marks_are_noticed_under_any_pattern_and_only_where_they_occur(tmp_path, caplog):
    tokpipe.train(SAMPLE, tmp_path / "base", vocab_size=400, split=r" ?\p{L}+|\p{N}|[^\p{L}\p{N}]")
    tokpipe.train(corpus_of(tmp_path, "deu_Latn", "rus_Cyrl"), extend=tmp_path / "base", vocab_size=500)
    assert warned(caplog) == []
    tokpipe.train(corpus_of(tmp_path, "deu_Latn", "tha_Thai"), extend=tmp_path / "base", vocab_size=500)
    (warning,) = warned(caplog)
    assert "tha_Thai" in warning
    assert "deu_Latn" not in warning
    assert "--split tekken, which also keeps digits single" in warning


def test_the_split_that_the_warning_names_mends_a_tokenizer_json(gpt2, gpt2_path, tmp_path, caplog):
    corpus = corpus_of(tmp_path, "hin_Deva", count=200)
    settings = {"extend": gpt2_path, "vocab_size": GPT2_SIZE + 1000, "split": "o200k"}
    new = tokpipe.train(corpus, tmp_path / "t", **settings)
    assert warned(caplog) == []
    assert new.encode(" किया") == [new.token_id(" किया")]
    assert id_map(tmp_path / "t")[new.token_id(" किया")] == gpt2.encode(" किया")
    assert tokpipe.train(corpus, tmp_path / "t", **settings).fingerprint == new.fingerprint


def test_under_another_split_a_rank_file_is_compared_as_published(caplog):
    path = str(shared("tokenizers/llama3.tiktoken.zst"))
    extension = extension_for(load_base(path, "o200k"), Training(vocab_size=200_000, extend=path, split="o200k"), [])
    assert tokens_of(extension.base, " className") == [" className"]
    assert tokens_of(extension.start, " className") == [" class", "Name"]
    assert warned(caplog) == []


def test_a_rank_file_that_loses_its_special_tokens_to_a_split_is_warned_of(caplog):
    path = str(shared("models/llama4/tokenizer.model.zst"))
    settings = Training(vocab_size=300_000, extend=path, split="o200k_joiners")
    extension_for(load_base(path, settings.split), settings, [])
    (warning,) = warned(caplog)
    assert "lacks its special tokens, and new entries take their ids" in warning


@pytest.mark.parametrize("prefix_space", [False, True])
def test_another_split_takes_the_place_of_a_files_own(prefix_space, gpt2_path, tmp_path):
    file = json.loads(inflate(gpt2_path))
    file["pre_tokenizer"]["add_prefix_space"] = prefix_space
    base = write(tmp_path / "base.json", json.dumps(file))
    settings = Training(vocab_size=GPT2_SIZE, extend=str(base), split="o200k")
    untrained = TokenizerBuilder(settings, tokpipe.Tokenizer.load(base)).untrained
    assert_hugging_face_agrees(untrained)
    assert tokens_of(untrained, "a 2019") == [" a" if prefix_space else "a", " ", "201", "9"]


def test_a_word_that_cuts_old_entries_is_warned_of(gpt2, gpt2_path, tmp_path, caplog):
    settings = {"extend": gpt2_path, "vocab_size": GPT2_SIZE + 50, "word": "art"}
    corpus = corpus_of(tmp_path, "eng_Latn")
    anywhere = tokpipe.train(corpus, **settings)
    (warning,) = warned(caplog)
    assert "281 old entries" in warning
    assert "--whole-words" in warning
    assert tokens_of(anywhere, " party") == [" p", "art", "y"]

    tokpipe.train(corpus, tmp_path / "t", whole_words=True, **settings)
    assert warned(caplog) == []
    whole = assert_peers_agree(tmp_path / "t")
    in_transformers(tmp_path / "t", whole)
    assert whole.encode(" party") == gpt2.encode(" party")


def test_whole_words_in_a_new_tokenizer(tmp_path):
    new = tokpipe.train(SAMPLE, vocab_size=400, word=["art", "art deco", "कला"], whole_words=True)
    art = new.token_id("art")
    inside = ["party", "art_", "1art", "éart", "art\u0301", "𝐀art", "artart", "art decor"]
    alone = ["art", "an art.", "(art)", "art²", "😀art"]
    assert_hugging_face_agrees(new, [*inside, *alone, "कलाकार कला", "x<|endoftext|>art<|endoftext|>x"])
    assert [text for text in inside + alone if art in new.encode(text)] == alone
    with refused(2, "--word"):
        tokpipe.train(SAMPLE, vocab_size=400, whole_words=True)
    with refused(2, "' dog'", "blank"):
        tokpipe.train(SAMPLE, vocab_size=400, word=" dog", whole_words=True)
    listed = tokpipe.train(SAMPLE, vocab_size=400, word_list=write(tmp_path / "words.txt", "dog \n"), whole_words=True)
    assert listed.encode("dog") == [398]


def test_replacing_the_base_is_warned_of(tmp_path, caplog):
    tokpipe.train(SAMPLE, tmp_path, vocab_size=300)
    warned(caplog)
    tokpipe.train(SAMPLE, tmp_path, vocab_size=320, extend=tmp_path, retrain=True)
    assert [message for message in warned(caplog) if "holds the base, which is replaced" in message]


def test_parity_names_the_languages_that_the_corpus_lacks(tmp_path, caplog):
    langs = ["eng_Latn", "tha_Thai", "amh_Ethi", "tam_Taml"]
    development = write(tmp_path / "dev.jsonl", [record for lang in langs for record in sentences(lang)[:50]])
    tokpipe.train(corpus_of(tmp_path, *langs[:2], count=50), vocab_size=300, parity=development)
    (warning,) = warned(caplog)
    assert "2 languages that the sample has no text of: amh_Ethi, tam_Taml." in warning
