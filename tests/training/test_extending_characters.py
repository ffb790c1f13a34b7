"""--extend with BPE over characters: Llama 2, Mistral and Gemma."""

import io
import json
import re

import pytest
import sentencepiece
import tokenizers
from extension_support import (
    TEXTS,
    assert_maps_to_the_same_bytes,
    assert_peers_agree,
    corpus_of,
    id_map,
    in_transformers,
    llama2_json,
    round_trips,
    sentences,
    unseen,
)
from references import with_sentencepiece
from support import ROOT, SAMPLE, inflate, model_folder, refused, shared, warned, write
from training_support import count_tokens, entries, texts_of, training_json, use_small_units

import tokpipe

LLAMA2_SIZE = 32_000


@pytest.fixture(scope="module")
def llama2_path():
    return shared("models/llama2/tokenizer.json.zst")


@pytest.fixture(scope="module")
def llama2(llama2_path):
    return tokpipe.Tokenizer.load(llama2_path)


def new_texts(old, new):
    return [entry.decode() for entry in entries(new)[old.vocab_size :]]


def test_old_ids_stay_and_new_entries_are_reachable_words(llama2, llama2_path, tmp_path, monkeypatch):
    use_small_units(monkeypatch)
    corpus = corpus_of(tmp_path, "tam_Taml", "zho_Hans", "eng_Latn")
    settings = {"extend": llama2_path, "vocab_size": LLAMA2_SIZE + 1500}
    tokpipe.train(corpus, tmp_path / "t", workers=1, **settings)
    new = assert_peers_agree(tmp_path / "t", TEXTS + unseen("tam_Taml"))
    assert tokpipe.train(corpus, workers=3, **settings).fingerprint == new.fingerprint

    assert new.vocab_size == LLAMA2_SIZE + 1500
    assert entries(new)[:LLAMA2_SIZE] == entries(llama2)
    assert_maps_to_the_same_bytes(tmp_path / "t", llama2, new)
    peer = tokenizers.Tokenizer.from_file(str(tmp_path / "t/tokenizer.json"))
    for new_id in range(LLAMA2_SIZE, new.vocab_size):
        assert [token.id for token in peer.model.tokenize(peer.id_to_token(new_id))] == [new_id]
    assert [text for text in new_texts(llama2, new) if re.search(r".\s|\d.|.\d", text)] == []

    assert round_trips(new) == round_trips(llama2)
    assert all(len(new.encode(text)) <= len(llama2.encode(text)) for text in TEXTS)
    assert count_tokens(new, unseen("tam_Taml")) < 0.4 * count_tokens(llama2, unseen("tam_Taml"))


def test_characters_get_entries_by_their_worth(llama2, llama2_path, tmp_path):
    # Each stands between digits, with which nothing merges. A line break is one byte, so an entry would save nothing.
    text = "1😀" * 7 + "1ஔ" * 10 + "1xq" * 15 + "1ԥ" * 12 + "1\n" * 99
    settings = {"extend": llama2_path, "classic": True}
    corpus = write(tmp_path / "a.jsonl", [{"text": text}])
    assert new_texts(llama2, tokpipe.train(corpus, vocab_size=LLAMA2_SIZE + 9, **settings)) == ["😀", "ஔ", "xq", "ԥ"]
    assert new_texts(llama2, tokpipe.train(corpus, vocab_size=LLAMA2_SIZE + 9, min_count=11, **settings)) == ["xq", "ԥ"]


def test_each_merge_saves_what_was_counted(llama2, llama2_path, tmp_path):
    """So the merge loop starts from exactly the base's tokens."""
    words = [word for record in sentences("deu_Latn")[:300] for word in record["text"].split() if word.isalpha()]
    text = " ".join(words)
    corpus = write(tmp_path / "a.jsonl", [{"text": text}])
    new = tokpipe.train(corpus, tmp_path / "t", extend=llama2_path, vocab_size=LLAMA2_SIZE + 500, classic=True)
    assert len(llama2.encode(text)) - len(new.encode(text)) == sum(training_json(tmp_path / "t")["merge_savings"])


@pytest.mark.parametrize(("scheme", "whole_words"), [("prepend", True), ("always", False), ("first", True)])
def test_words_add_no_blank_under_any_form_of_the_leading_mark(scheme, whole_words, tmp_path):
    file = llama2_json()
    if scheme != "prepend":
        file["normalizer"] = None
        file["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    base = write(tmp_path / "base.json", json.dumps(file))
    old = tokpipe.Tokenizer.load(base)
    words = ["art", "tokpipe", "New York", "C++", *(f"word{number}x" for number in range(300))]
    given = {"word": words, "whole_words": whole_words, "special": "<|new|>", "reserve": 2}
    tokpipe.train(SAMPLE, tmp_path / "t", extend=base, vocab_size=LLAMA2_SIZE + 400, **given)
    new = assert_peers_agree(tmp_path / "t")

    assert new.vocab_size == LLAMA2_SIZE + 400
    assert new.token_id("<|reserved_1|>") == new.vocab_size - 1
    assert new.token_id("art") == old.token_id("art")
    for word in words[:5]:
        assert new.encode(word) == [new.token_id(word)]
        assert new.token_id(word) in new.encode(f"an {word}.")
    assert (new.encode("a party") == old.encode("a party")) == whole_words
    assert round_trips(new) == round_trips(old)
    assert new.encode("a</s>b  c", allow_special=True) == old.encode("a</s>b  c", allow_special=True)
    assert_maps_to_the_same_bytes(tmp_path / "t", old, new)


def test_a_sentencepiece_model_keeps_its_ids(tmp_path):
    content = inflate(shared("models/mistral-v0.3/tokenizer.model.zst"))
    write(tmp_path / "base/tokenizer.model", content)
    old = tokpipe.Tokenizer.load(tmp_path / "base")
    corpus = write(tmp_path / "a.jsonl", [{"text": re.sub(r"[^ა-ჿ ]", "", text)} for text in unseen("kat_Geor")])
    tokpipe.train(corpus, tmp_path / "t", extend=tmp_path / "base", vocab_size=old.vocab_size + 200)
    texts = [*TEXTS, "a[REFERENCE_DOC_1]b [REFERENCE_DOC_12] c", *("a" + " " * size + "b" for size in range(40))]
    new = assert_peers_agree(tmp_path / "t", texts)

    assert new.encode_batch(texts).to_pylist() == with_sentencepiece(content)(texts)
    assert round_trips(new, texts) == round_trips(old, texts)
    assert count_tokens(new, unseen("kat_Geor")) < 0.7 * count_tokens(old, unseen("kat_Geor"))
    auto = in_transformers(tmp_path / "t", new, texts)
    assert auto("a")["input_ids"] == [1, *old.encode("a")]
    assert auto.eos_token_id == new.eos_id == old.eos_id


def test_a_model_with_normalization_rules_and_no_bytes(tmp_path, caplog):
    model = io.BytesIO()
    english = texts_of(sentences("eng_Latn"))
    options = {"model_type": "bpe", "vocab_size": 400, "split_digits": False, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(english), model_writer=model, **options)
    base = write(tmp_path / "own.model", model.getvalue())
    tokpipe.train(corpus_of(tmp_path, "ell_Grek"), tmp_path / "t", extend=base, vocab_size=800)
    assert "a grapheme at a time" in warned(caplog)[0]
    new = assert_peers_agree(tmp_path / "t", [*unseen("ell_Grek"), "  a  ﬁne day "])

    assert new.encode("  the  ﬁrst day ") == with_sentencepiece(model.getvalue())(["  the  ﬁrst day "])[0]
    assert new.decode(new.encode("το νερό")) == "το νερό"
    assert id_map(tmp_path / "t")[new.token_id("α")] == [0]  # <unk>


@pytest.mark.slow
def test_gemma_keeps_its_added_tokens_and_chat_template(tmp_path):
    base = model_folder("gemma3", tmp_path)
    corpus = corpus_of(tmp_path, "amh_Ethi")
    new = tokpipe.train(corpus, tmp_path / "t", extend=base, vocab_size=262_145 + 500, special="<|new|>")
    auto = in_transformers(tmp_path / "t", new, [*TEXTS, *unseen("amh_Ethi"), "<table>\t\t<image_soft_token>"])

    assert new.token_id("<image_soft_token>") == 262_144
    assert new.eos_id == auto.eos_token_id == 106
    chat = auto.apply_chat_template([{"role": "user", "content": "Hi"}], add_generation_prompt=True, tokenize=False)
    assert chat == "<bos><start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\n"
    listed = json.loads((tmp_path / "t/tokenizer_config.json").read_bytes())["added_tokens_decoder"]
    assert {token["content"]: int(token_id) for token_id, token in listed.items()} == auto.get_added_vocab()
    assert listed["262644"]["content"] == "<|new|>"


def test_parity_gives_the_entries_to_the_language_that_is_worst_off(llama2_path, tmp_path):
    records = sentences("tam_Taml")[:150] + sentences("deu_Latn")[:150]
    corpus = write(tmp_path / "a.jsonl", records)
    settings = {"extend": llama2_path, "vocab_size": LLAMA2_SIZE + 400}
    usual = tokpipe.train(corpus, **settings)
    fair = tokpipe.train(corpus, parity=corpus, **settings)
    assert count_tokens(fair, unseen("tam_Taml")) < count_tokens(usual, unseen("tam_Taml"))
    assert count_tokens(fair, unseen("deu_Latn")) > count_tokens(usual, unseen("deu_Latn"))


def test_a_base_that_takes_no_split_is_not_told_to_give_one(tmp_path, caplog):
    peer = tokenizers.Tokenizer(tokenizers.models.BPE({"<unk>": 0, "</s>": 1}, [], unk_token="<unk>"))
    peer.add_special_tokens(["</s>"])
    peer.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"\p{L}+"), "isolated")
    base = write(tmp_path / "base.json", peer.to_str())
    tokpipe.train(corpus_of(tmp_path, "hin_Deva", count=50), extend=base, vocab_size=300)
    assert warned(caplog) == []


def test_what_cannot_be_extended_is_refused(llama2_path):
    others = ROOT / "tests/golden/by-library"
    with refused(2, "needs BPE", "Unigram"):
        tokpipe.train(SAMPLE, extend=others / "unigram.model", vocab_size=40_000)
    with refused(2, "needs BPE", "WordPiece"):
        tokpipe.train(SAMPLE, extend=others / "wordpiece.json", vocab_size=40_000)
    with refused(2, "--split is for byte-level BPE"):
        tokpipe.train(SAMPLE, extend=llama2_path, vocab_size=40_000, split="o200k")
    with refused(2, "--no-whole-characters is for byte-level BPE"):
        tokpipe.train(SAMPLE, extend=llama2_path, vocab_size=40_000, whole_characters=False)
    with refused(2, "' dog'", "leading blank"):
        tokpipe.train(SAMPLE, extend=llama2_path, vocab_size=40_000, word=" dog")
    with refused(2, "'user' as another kind of token"):
        tokpipe.train(SAMPLE, extend=llama2_path, vocab_size=40_000, special="user")
