"""Evening languages out on a parallel development set, with --parity."""

import itertools

import pytest
from support import refused, write
from training_support import assert_hugging_face_agrees, count_tokens, flores, real_records, texts_of

import tokpipe
from tokpipe.audit.metrics.parallel import gini


def all_records(by_language):
    return list(itertools.chain.from_iterable(by_language.values()))


@pytest.mark.slow
def test_parity_evens_languages_out(tmp_path):
    langs = ("eng_Latn", "rus_Cyrl", "tha_Thai", "zho_Hans")
    corpus = write(tmp_path / "a.jsonl", real_records("en", "ru", "th", "zh", "code", step=2))
    development = write(tmp_path / "dev.jsonl", all_records(flores("dev", *langs, "zho_Hant")))
    translations = [texts_of(records) for records in flores("devtest", *langs).values()]

    def inequality(tokenizer):
        return gini([count_tokens(tokenizer, texts) for texts in translations])

    usual = tokpipe.train(corpus, vocab_size=12_000)
    fair = tokpipe.train(corpus, vocab_size=12_000, parity=development, workers=1)
    fair_on_three = tokpipe.train(corpus, vocab_size=12_000, parity=development, workers=3)
    assert inequality(fair) < 0.015 < inequality(usual) / 3
    assert fair.fingerprint == fair_on_three.fingerprint
    assert_hugging_face_agrees(fair_on_three)
    assert len(fair.encode("    return self")) == 3  # code is not in the set, and still gets merges
    with refused(2, "two languages"):
        tokpipe.train(write(tmp_path / "a.txt", "a"), vocab_size=300, parity=development)


def test_parity_keeps_the_others_balance_and_notices_a_new_set(tmp_path):
    records = flores("dev", "eng_Latn", "tha_Thai", "hin_Deva", "rus_Cyrl")
    corpus = write(tmp_path / "a.jsonl", all_records(records))
    development = write(tmp_path / "dev.jsonl", records["eng_Latn"] + records["tha_Thai"])
    even = tokpipe.train(corpus, tmp_path / "t", vocab_size=1500, parity=development)
    tilted = tokpipe.train(corpus, vocab_size=1500, parity=development, lang_weight="hi=9")
    hindi = texts_of(records["hin_Deva"])
    russian = texts_of(records["rus_Cyrl"])
    assert count_tokens(tilted, hindi) < count_tokens(even, hindi)
    assert count_tokens(tilted, russian) > count_tokens(even, russian)

    write(development, records["eng_Latn"] + records["rus_Cyrl"])
    with refused(2, "--parity"):
        tokpipe.train(corpus, tmp_path / "t", vocab_size=1500, parity=development)
