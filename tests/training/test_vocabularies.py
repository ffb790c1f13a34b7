"""What the default adds to plain BPE, and training's options."""

import base64
import json
import random

import pytest
from references import with_tokenizers
from support import (
    SAMPLE,
    awkward_texts,
    cli,
    contents,
    corpus_slice,
    published,
    read_records,
    refused,
    sample_records,
    shared,
    write,
)

import tokpipe
from tokpipe.audit.parallel import gini

TEXTS = [record["text"] for record in sample_records()] + awkward_texts(500) + ["1234567 and 12345, Hello-World!"]


def account(folder):
    return json.loads((folder / "training.json").read_bytes())


def entries(tokenizer):
    return tokenizer._spellings.to_pylist()


def cost(tokenizer, texts):
    return len(tokenizer.encode_batch(texts).values)


def pieces(tokenizer, text):
    return [tokenizer.token_bytes(k).decode() for k in tokenizer.encode(text)]


def real(*langs, step=1):
    return [record for record in corpus_slice(16) if record["lang"] in langs][::step]


def flores(part, *langs):
    records = [
        record for record in read_records(shared(f"parallel/flores200-{part}.jsonl.zst")) if record["lang"] in langs
    ]
    return {lang: [record for record in records if record["lang"] == lang] for lang in langs}


def agrees_with_hugging_face(tokenizer, texts=TEXTS):
    assert tokenizer.engine == "tokpipe kernels"
    expected = with_tokenizers(tokenizer._stored.content.decode(), allow_special=True)(texts)
    assert tokenizer.encode_batch(texts, allow_special=True).to_pylist() == expected
    return tokenizer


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
    assert agrees_with_hugging_face(tokpipe.train(corpus, vocab_size=3000, **settings)).vocab_size == 3000


def test_merges_respect_characters_and_a_length(small):
    def is_start_of_one_character(token):
        return token[0] >= 0xE0 and all(byte >> 6 == 2 for byte in token[1:]) and len(token) < 3 + (token[0] >= 0xF0)

    def broken(tokenizer):
        partial = (token for token in entries(tokenizer)[256:] if token.decode(errors="ignore").encode() != token)
        return [token for token in partial if not is_start_of_one_character(token)]

    assert not broken(small) and broken(tokpipe.train(SAMPLE, vocab_size=1500, whole_characters=False))
    assert max(map(len, entries(tokpipe.train(SAMPLE, vocab_size=1500, max_token_length=5))[:-1])) == 5


def test_languages_are_balanced_in_the_sample_and_the_counts(tmp_path):
    corpus, greek = write(tmp_path / "a.jsonl", real("en", step=2) + real("el")), [r["text"] for r in real("el")]
    costs = [
        cost(tokpipe.train(corpus, vocab_size=2000, **one), greek)
        for one in ({"temperature": 1}, {}, {"lang_weight": "ell=9"})
    ]
    assert costs[0] > 1.1 * costs[1] > 1.2 * costs[2]
    tokpipe.train(corpus, tmp_path / "t", vocab_size=300, sample="600KB", temperature=2)
    rows = account(tmp_path / "t")["sample"]["languages"]
    expected = (rows["el"]["seen_bytes"] / rows["en"]["seen_bytes"]) ** 0.5
    assert rows["el"]["bytes"] / rows["en"]["bytes"] == pytest.approx(expected, rel=0.15)
    assert rows["el"]["bytes"] * rows["el"]["weight"] / (rows["en"]["bytes"] * rows["en"]["weight"]) == pytest.approx(
        expected, rel=0.05
    )


@pytest.mark.parametrize("kind", ["repeated", "looping", "runs", "base64"])
def test_junk_does_not_fill_the_vocabulary(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("tokpipe.training.sampling.reads.BLOCK_SIZE", 200_000)
    rng, records = random.Random(0), real("en", step=6)
    spam = " ".join("".join(rng.choices("qxzjkvw", k=12)) for _ in range(150))
    junk = {
        "repeated": [spam] * 1000,
        "looping": [f"{k} {spam * 30}" for k in range(3)],
        "runs": [character * 100_000 for character in "=-*#_~+qxz"],
        "base64": [base64.b64encode(rng.randbytes(15_000)).decode() for _ in range(100)],
    }[kind]
    clean = write(tmp_path / "clean.jsonl", records)
    dirty = write(tmp_path / "dirty.jsonl", records + [{"lang": "en", "text": text} for text in junk])
    good = set(entries(tokpipe.train(clean, vocab_size=2000)))
    lost, unprotected = (
        len(good - set(entries(tokpipe.train(dirty, vocab_size=2000, classic=c)))) for c in (False, True)
    )
    assert lost < unprotected / 3


def test_held_out_text_is_scored_and_not_trained_on(tmp_path):
    corpus = write(tmp_path / "a.jsonl", real("en", step=2) + real("el"))
    printed = cli("train", corpus, "-o", tmp_path / "t", "--vocab-size", 1000).stdout
    record = account(tmp_path / "t")
    (lang, held), english = *record["held_out"].items(), record["sample"]["languages"]["en"]
    assert (
        lang == "en"
        and 0 < held["bytes"] <= 0.03 * english["seen_bytes"]
        and f"{held['tokens_per_word']:.2f}" in printed
    )
    assert english["bytes"] + held["bytes"] == english["seen_bytes"] and 1.5 < held["tokens_per_word"] < 3
    tokpipe.train(corpus, tmp_path / "asked", vocab_size=300, holdout="20%")
    assert account(tmp_path / "asked")["held_out"].keys() == {"el", "en"}
    tokpipe.train(corpus, tmp_path / "c", vocab_size=300, classic=True)
    assert account(tmp_path / "c")["held_out"] == {}


def test_parity_evens_languages_out(tmp_path):
    langs = "eng_Latn", "rus_Cyrl", "tha_Thai", "zho_Hans"
    corpus = write(tmp_path / "a.jsonl", real("en", "ru", "th", "zh", "code", step=2))
    development = write(
        tmp_path / "dev.jsonl", [r for records in flores("dev", *langs, "zho_Hant").values() for r in records]
    )
    test = [[record["text"] for record in records] for records in flores("devtest", *langs).values()]
    usual = tokpipe.train(corpus, vocab_size=12_000)
    fair = [tokpipe.train(corpus, vocab_size=12_000, parity=development, workers=workers) for workers in (1, 3)]
    unequal, equal = (gini([cost(tokenizer, texts) for texts in test]) for tokenizer in (usual, fair[0]))
    assert equal < 0.015 < unequal / 3 and fair[0].fingerprint == agrees_with_hugging_face(fair[1]).fingerprint
    assert len(fair[0].encode("    return self")) == 3  # code is not in the set, and still gets merges
    with refused(2, "two languages"):
        tokpipe.train(write(tmp_path / "a.txt", "a"), vocab_size=300, parity=development)


@pytest.mark.parametrize(
    "name", ["gpt2.tokenizer.json", "gpt-neox-olmo.tokenizer.json", "smollm2.tokenizer.json", "llama3.tiktoken"]
)
def test_extending_keeps_old_ids_and_reaches_new_ones(name, tmp_path):
    old, records = published(name), real("th", "hi", "code", step=3) + [{"text": text, "lang": "x"} for text in TEXTS]
    settings = {"vocab_size": old.vocab_size + 2002, "special": ["<|endoftext|>", "<|new|>"], "word": "tokpipe"}
    tokpipe.train(
        write(tmp_path / "a.jsonl", records), tmp_path / "t", extend=shared(f"tokenizers/{name}.zst"), **settings
    )
    new = agrees_with_hugging_face(tokpipe.Tokenizer.load(tmp_path / "t"), [*TEXTS, " ".join(old._definition.special)])
    assert entries(new)[: old.vocab_size] == entries(old) and len(set(entries(new))) == len(set(entries(old))) + 2002
    assert (new.eos_id, new.token_id("<|new|>"), new.vocab_size) == (
        old.eos_id,
        old.vocab_size + 2001,
        old.vocab_size + 2002,
    )
    for number, token in list(enumerate(entries(new)))[old.vocab_size :]:
        assert token.decode(errors="ignore").encode() != token or new.encode(token.decode(), allow_special=True) == [
            number
        ]
    thai = [record["text"] for record in real("th")[1::3]]
    assert cost(new, thai) < 0.95 * cost(old, thai)


def test_extension_is_training_that_goes_on(tmp_path):
    tokpipe.train(SAMPLE, tmp_path, vocab_size=601, classic=True)
    extended, direct = (
        tokpipe.train(SAMPLE, vocab_size=1001, classic=True, extend=tmp_path),
        tokpipe.train(SAMPLE, vocab_size=1001, classic=True),
    )
    assert entries(extended)[601:] == entries(direct)[600:1000]
    with refused(2, "at least 601"):
        tokpipe.train(SAMPLE, vocab_size=500, extend=tmp_path)


def test_extending_with_words_that_are_tokens_already():
    old = published("gpt2.tokenizer.json")
    settings = {"vocab_size": old.vocab_size + 9, "extend": shared("tokenizers/gpt2.tokenizer.json.zst")}
    new = tokpipe.train(SAMPLE, word=["cat", " dog"], **settings)
    assert agrees_with_hugging_face(new, ["bobcats dogs"]).vocab_size == settings["vocab_size"]
    assert pieces(new, "bobcats dogs")[-4:] == ["cat", "s", " dog", "s"] and new.encode("cat") == old.encode("cat")
    with refused(2, "'user'"):
        tokpipe.train(SAMPLE, special="user", **settings)


def test_parity_keeps_the_others_balance_and_notices_a_new_set(tmp_path):
    texts = flores("dev", "eng_Latn", "tha_Thai", "hin_Deva", "rus_Cyrl")
    corpus = write(tmp_path / "a.jsonl", [record for records in texts.values() for record in records])
    settings = {"vocab_size": 1500, "parity": write(tmp_path / "dev.jsonl", texts["eng_Latn"] + texts["tha_Thai"])}
    even, tilted = (
        tokpipe.train(corpus, tmp_path / "t", **settings),
        tokpipe.train(corpus, lang_weight="hi=9", **settings),
    )
    hindi, russian = ([record["text"] for record in texts[lang]] for lang in ("hin_Deva", "rus_Cyrl"))
    assert cost(tilted, hindi) < cost(even, hindi) and cost(tilted, russian) > cost(even, russian)
    write(settings["parity"], texts["eng_Latn"] + texts["rus_Cyrl"])
    with refused(2, "--parity"):
        tokpipe.train(corpus, tmp_path / "t", **settings)


def test_superbpe_spans_spaces_after_its_first_merges(tmp_path):
    corpus = write(tmp_path / "a.jsonl", real("en", step=6))
    plain, phrases = (entries(tokpipe.train(corpus, vocab_size=3000, **one)) for one in ({}, {"super_after": 2000}))
    assert phrases[:2256] == plain[:2256] and b" of the" in phrases[2256:2260]


def test_digits_words_and_reserved_tokens(tmp_path, caplog):
    corpus = write(tmp_path / "a.txt", "1234567 Hello aspirin aspiring " * 9)
    expected = {"single": [*"1234567"], "left": ["123", "456", "7"], "right": ["1", "234", "567"]}
    assert {way: pieces(tokpipe.train(corpus, vocab_size=400, digits=way), "1234567") for way in expected} == expected
    listed = write(tmp_path / "words.txt", "aspirin\r\n\r\nC++\r\n".encode("utf-8-sig"))
    tokenizer = tokpipe.train(corpus, vocab_size=265, word_list=listed, reserve=2, normalize="lowercase")
    assert entries(tokenizer)[-5:] == [b"aspirin", b"c++", b"<|endoftext|>", b"<|reserved_0|>", b"<|reserved_1|>"]
    assert tokenizer.encode("ASPIRINc++") == [260, 261] and "loses text" in caplog.text


def test_a_least_count_and_the_history(tmp_path):
    tokpipe.train(write(tmp_path / "a.txt", "aaa aaa aaa bc bc d"), tmp_path / "t", vocab_size=400, min_count=3)
    listed = json.loads(cli("merges", tmp_path / "t", "--json").stdout)["merges"]
    assert [tuple(row.values()) for row in listed] == [(256, "a", "a", 6, 3), (257, "aa", "a", 3, 3)]
    assert cli("merges", tmp_path / "t", "--first", 1).stdout.splitlines()[1].split() == [
        "256",
        "6",
        "3",
        "a",
        "+",
        "a",
    ]


def test_show_replays_the_merges(small_folder):
    shown = json.loads(cli("show", "-t", small_folder, "the river, the é", "--steps", "--json").stdout)
    sizes = [len(step["tokens"]) for step in shown["steps"]]
    assert (
        sizes[0] == 17 and sizes == sorted(set(sizes), reverse=True) and shown["steps"][-1]["tokens"] == shown["tokens"]
    )
    assert "Merge " in cli("show", "-t", small_folder, "river", "--steps").stdout


def test_past_the_memory_limit_the_rarest_words_go(tmp_path, monkeypatch):
    monkeypatch.setattr("tokpipe.training.sampling.reads.BLOCK_SIZE", 200_000)
    corpus = write(tmp_path / "a.jsonl", real("en", "de", step=4))
    for workers in (1, 3):
        tokpipe.train(corpus, tmp_path / str(workers), vocab_size=3000, max_memory="4MB", workers=workers)
    memory = account(tmp_path / "1")["memory"]
    assert contents(tmp_path / "1") == contents(tmp_path / "3") and memory["estimate"] > memory["limit"] == 4e6
    assert memory["dropped_words"] > 1000 and memory["dropped_share"] < 0.2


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
def test_settings_that_cannot_be(settings):
    with refused(2):
        tokpipe.train(SAMPLE, vocab_size=300, **settings)
