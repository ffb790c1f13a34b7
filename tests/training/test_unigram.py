"""train --model unigram."""

import io

import pytest
import sentencepiece
from extension_support import assert_peers_agree, in_transformers
from support import SAMPLE, contents, refused, warned, write
from training_support import (
    TEXTS,
    assert_hugging_face_agrees,
    count_tokens,
    entries,
    real_records,
    texts_of,
    tokens_of,
    training_json,
    use_small_units,
)

import tokpipe

LIKE_ITS_OWN_NAMES = [
    "<0x80>",
    "a<0xFF><0x80>b",
    "<0x41>",
    "<0xe9>",
    "<unk",
    "▁",
    "a▁b ▁c",
    "\0",
    " ",
    "  a",
    "\U000e0001",
]


def unigram(corpus=SAMPLE, folder=None, vocab_size=1500, **settings):
    return tokpipe.train(corpus, folder, model="unigram", vocab_size=vocab_size, **settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unigram")
    unigram(folder=folder)
    return folder


def test_other_libraries_give_its_ids_and_its_text(folder):
    texts = TEXTS + LIKE_ITS_OWN_NAMES
    tokenizer = assert_peers_agree(folder, [*texts, "a<unk>b<|endoftext|>"])
    auto = in_transformers(folder, tokenizer, texts)
    assert auto.batch_decode(auto(texts)["input_ids"]) == texts
    assert auto.eos_token == "<|endoftext|>"


def test_it_has_every_byte_and_then_the_added_tokens_last(folder):
    found = entries(tokpipe.Tokenizer.load(folder))
    assert found[:256] == [bytes([byte]) for byte in range(256)]
    assert found[1498:] == [b"<unk>", b"<|endoftext|>"]
    assert len(set(found)) == 1500


@pytest.mark.parametrize("split", ["o200k", r"\S+|\s+"])
def test_text_that_spells_a_byte_or_the_unknown_token_stays_text(tmp_path, split):
    texts = [*LIKE_ITS_OWN_NAMES, "<unk>"]
    records = [{"text": f"{text} {number}"} for text in texts for number in range(30)]
    tokenizer = unigram(write(tmp_path / "a.jsonl", records), vocab_size=400, split=split)
    assert tokenizer.decode_batch(tokenizer.encode_batch(texts + TEXTS)) == texts + TEXTS
    assert_hugging_face_agrees(tokenizer, texts)


def test_encoding_with_it_warns_of_no_loss(folder, tmp_path, caplog):
    dataset = tokpipe.encode(write(tmp_path / "a.jsonl", [{"text": "a▁b \U000e0001"}]), folder, tmp_path / "d")
    assert tokpipe.Tokenizer.load(folder).decode(dataset[0]) == "a▁b \U000e0001<|endoftext|>"
    assert not warned(caplog)


def test_a_word_is_cut_into_the_fewest_tokens(folder):
    tokenizer = tokpipe.Tokenizer.load(folder)
    known = set(entries(tokenizer))
    words = {word for text in TEXTS for word in text.split() if word.isalpha() and word.islower()}
    assert len(words) > 500
    for word in words:
        spelled = word.encode()
        fewest = [0]
        for end in range(1, len(spelled) + 1):
            fewest.append(1 + min(fewest[start] for start in range(end) if spelled[start:end] in known))
        assert len(tokenizer.encode(word)) == fewest[-1]


def test_it_needs_fewer_tokens_for_new_text_than_bpe_and_sentencepiece(tmp_path):
    vocab_size = 16_000  # which could hold most words of so little text, and must not be spent on those seen once
    records = real_records("de", "ru")
    trained_on, new_texts = records[::2], texts_of(records[1::2])
    corpus = write(tmp_path / "a.jsonl", trained_on)
    tokens = count_tokens(unigram(corpus, vocab_size=vocab_size), new_texts)
    assert tokens < 0.995 * count_tokens(tokpipe.train(corpus, vocab_size=vocab_size), new_texts)

    model = io.BytesIO()
    lines = (line for text in texts_of(trained_on) for line in text.splitlines())
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, vocab_size=vocab_size, byte_fallback=True, minloglevel=2
    )
    peer = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    assert tokens < sum(map(len, peer.encode(new_texts)))


@pytest.mark.parametrize("model", ["unigram", "wordpiece"])
def test_any_number_of_workers_gives_the_same_bytes_from_the_sample_of_bpe(tmp_path, monkeypatch, model):
    use_small_units(monkeypatch)
    monkeypatch.setattr("tokpipe.training.fewest_tokens.lattice.WORDS_PER_TASK", 1000)
    corpus = write(tmp_path / "a.jsonl", real_records("de", "el", "ja"))
    for name, chosen, workers in (("one", model, 1), ("three", model, 3), ("bpe", "bpe", 1)):
        tokpipe.train(corpus, tmp_path / name, model=chosen, vocab_size=6000, sample="600KB", workers=workers)
    assert contents(tmp_path / "one") == contents(tmp_path / "three")
    assert (
        training_json(tmp_path / "one")["sample"]["languages"] == training_json(tmp_path / "bpe")["sample"]["languages"]
    )


@pytest.mark.parametrize(
    ("settings", "text", "tokens"),
    [
        ({"digits": "single"}, "2024", ["2", "0", "2", "4"]),
        ({"normalize": ["nfkc", "lowercase"]}, " ＴＨＥ", [" the"]),
        ({"word": "tokpipe"}, "xtokpipe", ["x", "tokpipe"]),
        ({"word": "q-", "whole_words": True}, "xq-", ["x", "q", "-"]),
        ({"max_token_length": 1}, "the", ["t", "h", "e"]),
    ],
)
def test_options_reach_the_file(settings, text, tokens):
    tokenizer = unigram(**settings)
    assert tokens_of(tokenizer, text) == tokens
    assert_hugging_face_agrees(tokenizer, [*TEXTS, text])


def test_normalizing_is_warned_of(caplog):
    unigram(vocab_size=300, normalize="nfkc")
    assert "--normalize nfkc loses text" in warned(caplog)[0]


def test_special_tokens_follow_the_unknown_token():
    tokenizer = unigram(special=["<s>", "<unk>", "</s>"], reserve=1)
    assert entries(tokenizer)[-4:] == [b"<unk>", b"<s>", b"</s>", b"<|reserved_0|>"]
    assert_hugging_face_agrees(tokenizer, ["<s>a<unk></s><|reserved_0|>"])


def test_the_smallest_vocabulary_has_only_bytes():
    tokenizer = unigram(vocab_size=258)
    assert tokenizer.encode("aé") == list("aé".encode())
    with refused(2, "at least 258"):
        unigram(vocab_size=257)


def test_too_little_text_gives_a_smaller_vocabulary_and_a_warning(tmp_path, caplog):
    tokenizer = unigram(write(tmp_path / "a.jsonl", [{"text": "aé aé"}]))
    assert tokens_of(tokenizer, "aé aé") == ["aé", " aé"]
    assert f"there are {tokenizer.vocab_size} entries, not 1,500" in warned(caplog)[0]
    unigram(max_token_length=1)
    assert "More text or a higher --max-token-length would fill them" in warned(caplog)[0]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"classic": True}, "--classic is textbook BPE"),
        ({"parity": SAMPLE}, "--parity deals out merges"),
        ({"super_after": 0}, "--super-after counts merges"),
        ({"extend": "gpt2.json"}, "--extend adds merges"),
        ({"whole_characters": False}, "--no-whole-characters is for BPE"),
        ({"normalize": "strip-accents"}, "for WordPiece"),
        ({"special": "<0x80>"}, "for spelling other text"),
        ({"word": "\t"}, "for spelling other text"),
        ({"word": "é"}, "for spelling other text"),
        ({"word": "в", "whole_words": True}, "for spelling other text"),
        ({"max_token_length": 257}, "at most 256"),
        ({"split": "(a"}, "--split is refused"),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_text_is_read(tmp_path, settings, reason):
    with refused(2, reason):
        unigram(write(tmp_path / "a.jsonl", b"no JSON\n"), **settings)
