"""The entries of a trained BPE tokenizer, and the options that shape them."""

import json

import pytest
from support import SAMPLE, cli, refused, write
from training_support import TEXTS, assert_hugging_face_agrees, entries, real_records, tokens_of, training_json

import tokpipe


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"super_after": 300},
        {"super_after": 0, "digits": "right", "split": "gpt2"},
        {"digits": "single", "split": "gpt2"},
        {
            "digits": "left",
            "split": "gpt2",
            "normalize": ["nfkc", "lowercase"],
            "word": ["Hello", "HELLO", "the river"],
        },
        {"digits": "right", "split": "cl100k", "normalize": ["strip-punctuation", "nfc"], "reserve": 3},
    ],
    ids=str,
)
def test_every_option_is_saved_so_that_hugging_face_agrees(settings, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": text} for text in TEXTS])
    tokenizer = tokpipe.train(corpus, vocab_size=3000, **settings)
    assert tokenizer.vocab_size == 3000
    assert_hugging_face_agrees(tokenizer)


def test_running_out_of_pairs_saves_warns_and_succeeds(tmp_path):
    corpus = write(tmp_path / "a.txt", "abc abc")
    done = cli("train", corpus, "-o", tmp_path / "t", "--vocab-size", 1000, "--json")
    assert "Warning: The sample ran out of pairs" in done.stderr
    assert json.loads(done.stdout)["vocab_size"] == 260
    assert entries(tokpipe.Tokenizer.load(tmp_path / "t"))[256:] == [b"ab", b"abc", b" abc", b"<|endoftext|>"]
    assert training_json(tmp_path / "t")["merge_counts"] == [2, 2, 1]


def test_bytes_come_first_and_special_tokens_last():
    tokenizer = tokpipe.train(SAMPLE, vocab_size=400, special=["<s>", "</s>", "<pad é>"])
    assert tokenizer.vocab_size == 400
    assert tokenizer.eos_id == 398
    assert tokenizer.decode([397, 399]) == "<s><pad é>"
    assert [tokenizer.token_bytes(token_id) for token_id in (0, 188, 220)] == [b"!", b"\0", b" "]


@pytest.mark.parametrize("special", ["a", "en"])
def test_a_special_token_cannot_be_a_learned_one(special):
    with refused(2, repr(special), "special"):
        tokpipe.train(SAMPLE, vocab_size=1000, special=[special])


@pytest.mark.parametrize(
    "text", ["a" * 2_000_000, " " * 2_000_000 + "x", "中文字" * 200_000], ids=["a", "blank", "cjk"]
)
def test_one_endless_word_trains_and_encodes(text, tmp_path):
    tokenizer = tokpipe.train(write(tmp_path / "a.txt", text), vocab_size=270, classic=True)
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert len(ids) < len(text) / 50


def test_superbpe_spans_spaces_after_its_first_merges(tmp_path):
    corpus = write(tmp_path / "a.jsonl", real_records("en", step=6))
    plain = entries(tokpipe.train(corpus, vocab_size=3000))
    with_phrases = entries(tokpipe.train(corpus, vocab_size=3000, super_after=2000))
    first_stage = 256 + 2000
    assert with_phrases[:first_stage] == plain[:first_stage]
    assert b" of the" in with_phrases[first_stage : first_stage + 4]


@pytest.fixture
def few_words(tmp_path):
    return write(tmp_path / "a.txt", "1234567 Hello aspirin aspiring " * 9)


@pytest.mark.parametrize(
    ("digits", "expected"), [("single", list("1234567")), ("left", ["123", "456", "7"]), ("right", ["1", "234", "567"])]
)
def test_digits_are_grouped_as_asked(digits, expected, few_words):
    assert tokens_of(tokpipe.train(few_words, vocab_size=400, digits=digits), "1234567") == expected


@pytest.mark.parametrize("super_after", [None, 0])
def test_digits_go_with_the_joiner_split(super_after, few_words):
    tokenizer = tokpipe.train(few_words, vocab_size=400, split="o200k_joiners", digits="right", super_after=super_after)
    assert tokens_of(tokenizer, "1234567") == ["1", "234", "567"]


def test_domain_words_and_reserved_tokens_follow_the_merges(few_words, tmp_path, caplog):
    word_list = write(tmp_path / "words.txt", "aspirin\r\n\r\nC++\r\n".encode("utf-8-sig"))
    tokenizer = tokpipe.train(few_words, vocab_size=265, word_list=word_list, reserve=2, normalize="lowercase")
    assert entries(tokenizer)[-5:] == [b"aspirin", b"c++", b"<|endoftext|>", b"<|reserved_0|>", b"<|reserved_1|>"]
    assert tokenizer.encode("ASPIRINc++") == [260, 261]
    assert "loses text" in caplog.text


def test_a_pattern_that_does_not_compile_is_blamed_on_split():
    with refused(2, "--split", "Mend the pattern"):
        tokpipe.train(SAMPLE, vocab_size=300, split="(a")


@pytest.mark.parametrize(
    "settings",
    [
        {"classic": True, "temperature": 2},
        {"lang_weight": "xx=2"},
        {"super_after": 99},
        {"digits": "left", "split": "a+"},
        {"word": "a"},
        {"word": "C#", "normalize": "strip-punctuation"},
        {"max_memory": 8},
    ],
    ids=str,
)
def test_impossible_settings_are_refused(settings):
    with refused(2):
        tokpipe.train(SAMPLE, vocab_size=300, **settings)
