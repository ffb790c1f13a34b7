"""train --model wordpiece."""

import json

import pytest
import tokenizers
from extension_support import assert_peers_agree, in_transformers
from support import SAMPLE, cli, refused, sample_records, warned, write
from training_support import TEXTS, assert_hugging_face_agrees, count_tokens, real_records, texts_of, training_json

import tokpipe

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
UNKNOWN_ID = 1


def wordpiece(corpus=SAMPLE, folder=None, vocab_size=3000, **settings):
    return tokpipe.train(corpus, folder, model="wordpiece", vocab_size=vocab_size, **settings)


def corpus_of(folder, *texts):
    return write(folder / "a.jsonl", [{"text": text} for text in texts])


@pytest.mark.parametrize(
    ("normalize", "decoded"),
    [
        ([], "The Café"),
        (["lowercase"], "the café"),
        (["lowercase", "strip-accents"], "the cafe"),
        (["nfkc", "strip-accents"], "The Cafe"),
    ],
)
def test_other_libraries_give_its_ids_in_the_template_of_bert(tmp_path, normalize, decoded):
    wordpiece(folder=tmp_path, normalize=normalize)
    texts = [*TEXTS, "The [MASK] rose.", "##ing", "x" * 101]
    tokenizer = assert_peers_agree(tmp_path, texts)
    auto = in_transformers(tmp_path, tokenizer, texts)
    assert [auto.pad_token, auto.unk_token, auto.cls_token, auto.sep_token, auto.mask_token] == SPECIAL
    assert auto.convert_tokens_to_ids(SPECIAL) == [0, 1, 2, 3, 4]

    first, second = tokenizer.encode("The Café"), tokenizer.encode("rose")
    pair = auto("The Café", "rose")
    assert pair["input_ids"] == [2, *first, 3, *second, 3]
    assert pair["token_type_ids"] == [0] * (len(first) + 2) + [1] * (len(second) + 1)
    assert tokenizer.decode(first) == auto.decode(first) == decoded


@pytest.mark.parametrize("normalize", [[], ["lowercase"]])
def test_the_class_of_bert_loads_it_too(tmp_path, normalize):
    from transformers import BertTokenizer

    tokenizer = wordpiece(folder=tmp_path, normalize=normalize)
    ids = BertTokenizer.from_pretrained(tmp_path)(TEXTS, add_special_tokens=False)["input_ids"]
    assert ids == tokenizer.encode_batch(TEXTS, allow_special=True).to_pylist()


@pytest.mark.parametrize("vocab_size", [2000, 16_000])
def test_it_needs_fewer_tokens_than_hugging_faces_trainer_and_leaves_no_more_unknown(tmp_path, vocab_size):
    records = real_records("de", "ru")
    trained_on, new_texts = texts_of(records[::2]), texts_of(records[1::2])
    tokenizer = wordpiece(corpus_of(tmp_path, *trained_on), vocab_size=vocab_size)

    peer = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="[UNK]"))
    peer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=False)
    peer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    trainer = tokenizers.trainers.WordPieceTrainer(vocab_size=vocab_size, special_tokens=SPECIAL, show_progress=False)
    peer.train_from_iterator(trained_on, trainer)
    for texts in (trained_on, new_texts):
        theirs = [token_id for encoding in peer.encode_batch_fast(texts) for token_id in encoding.ids]
        assert count_tokens(tokenizer, texts) < len(theirs)
        assert tokenizer.encode_batch(texts).values.to_pylist().count(UNKNOWN_ID) <= theirs.count(UNKNOWN_ID)


def test_documents_end_with_the_separator(tmp_path):
    tokenizer = wordpiece()
    dataset = tokpipe.encode(corpus_of(tmp_path, "the river"), tokenizer, tmp_path / "d")
    assert list(dataset[0]) == [*tokenizer.encode("the river"), 3]


def test_ascii_is_known_though_the_sample_lacks_it(tmp_path):
    tokenizer = wordpiece(corpus_of(tmp_path, "река"), vocab_size=500)
    assert UNKNOWN_ID not in tokenizer.encode("Zq9 ~ акер")
    assert tokenizer.encode("рекаю") == [UNKNOWN_ID]


def test_characters_that_do_not_fit_are_warned_of_with_their_share(tmp_path):
    common = "".join(map(chr, range(0x4E00, 0x4E00 + 150)))
    rare = "".join(map(chr, range(0x5E00, 0x5E00 + 300)))
    corpus = corpus_of(tmp_path, common * 6 + rare)
    done = cli("train", corpus, "-o", tmp_path / "t", "--model", "wordpiece", "--vocab-size", 305, "--json")
    summary = json.loads(done.stdout)
    assert summary["characters_lost"] == training_json(tmp_path / "t")["characters_lost"] == 0.25
    assert "25% of it becomes [UNK]. Give a --vocab-size of 905 or more" in done.stderr
    assert UNKNOWN_ID not in tokpipe.Tokenizer.load(tmp_path / "t").encode(common)


def test_words_that_are_too_long_are_warned_of(tmp_path, caplog):
    wordpiece(corpus_of(tmp_path, "ก" * 101 + " " + "ข" * 99), vocab_size=300)
    assert [message for message in warned(caplog) if "50.5% of the sample becomes [UNK]" in message]


def test_added_tokens_keep_their_ids_everywhere(tmp_path):
    wordpiece(folder=tmp_path, special=["[MASK]", "<doc>"], reserve=1, word=["Tokpipé", "the"], normalize="lowercase")
    texts = [*TEXTS, "<doc>TOKPIPÉ then<|reserved_0|>"]
    tokenizer = assert_peers_agree(tmp_path, texts)
    in_transformers(tmp_path, tokenizer, texts)
    assert tokenizer.encode("<doc><|reserved_0|>TOKPIPÉ the", allow_special=True) == [5, 6, 2998, 2999]


def test_a_memory_limit_costs_no_character(tmp_path):
    tokenizer = wordpiece(folder=tmp_path, max_memory="100KB")
    assert training_json(tmp_path)["memory"]["dropped_words"] > 500
    assert UNKNOWN_ID not in tokenizer.encode_batch(texts_of(sample_records())).values.to_pylist()


def test_a_whole_word_does_not_start_another(tmp_path, caplog):
    from transformers import BertTokenizer

    wordpiece(folder=tmp_path, vocab_size=1000, word=["art", "C++"], whole_words=True)
    assert not [message for message in warned(caplog) if "--whole-words" in message]
    texts = ["art", "artless party", "in C++, art."]
    tokenizer = assert_peers_agree(tmp_path, texts)
    ids = tokenizer.encode_batch(texts).to_pylist()
    assert BertTokenizer.from_pretrained(tmp_path)(texts, add_special_tokens=False)["input_ids"] == ids
    assert [998 in one for one in ids] == [True, False, True]
    assert tokenizer.decode(ids[1]) == "artless party"


def test_a_word_that_cuts_others_is_warned_of(caplog):
    tokenizer = wordpiece(vocab_size=1000, word="art")
    assert tokenizer.decode(tokenizer.encode("party")) == "p art y"
    assert [message for message in warned(caplog) if "--whole-words prevents that" in message]


def test_words_are_normalized_as_the_text_is(tmp_path):
    words = ["Café", "cafe", "北京"]
    wordpiece(folder=tmp_path, vocab_size=1000, word=words, normalize=["lowercase", "strip-accents"])
    tokenizer = assert_peers_agree(tmp_path, words)
    assert tokenizer.encode_batch(words).to_pylist() == [[998], [998], [999]]
    assert tokenizer.decode([998]) == "cafe"


def test_entries_respect_a_length():
    tokenizer = wordpiece(max_token_length=4, vocab_size=2000)
    names = [tokenizer.decode([token_id]).removeprefix("##") for token_id in range(5, tokenizer.vocab_size)]
    assert max(len(name.encode()) for name in names) == 4
    assert_hugging_face_agrees(tokenizer)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"classic": True}, "--classic is textbook BPE"),
        ({"split": "gpt2"}, "--split is not for WordPiece"),
        ({"digits": "single"}, "--digits changes a split pattern"),
        ({"word": "##ing"}, "for a part of a word"),
        ({"word": "R", "whole_words": True}, "for a part of a word"),
        ({"word": "\u200b", "normalize": "lowercase"}, "never occurs"),
        ({"word": "<DOC>", "special": "<doc>", "normalize": "lowercase"}, "also a special token"),
        ({"special": "EOD"}, "the ordinary word 'EOD'"),
        ({"reserve": 3000}, "at least 3,005"),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_text_is_read(tmp_path, settings, reason):
    with refused(2, reason):
        wordpiece(write(tmp_path / "a.jsonl", b"no JSON\n"), **settings)
