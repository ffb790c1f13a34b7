"""--split o200k_joiners, which keeps the words of Persian and Sinhala whole."""

import pytest
from extension_support import assert_peers_agree, corpus_of, sentences, unseen
from training_support import TEXTS, count_tokens, texts_of, tokens_of

import tokpipe

LANGS = ("pes_Arab", "sin_Sinh")
WITH_JOINERS = [" می\u200cشود", " ප්\u200dරධාන"]  # the Persian for "becomes", and the Sinhala for "main"


@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_a_word_with_a_joiner_can_be_one_token(tmp_path, model):
    corpus = corpus_of(tmp_path, *LANGS)
    plain = tokpipe.train(corpus, vocab_size=3000, model=model)
    tokpipe.train(corpus, tmp_path / "t", vocab_size=3000, model=model, split="o200k_joiners")
    joined = assert_peers_agree(tmp_path / "t", [*TEXTS, *unseen(LANGS[0]), *unseen(LANGS[1])])
    for lang, word in zip(LANGS, WITH_JOINERS, strict=True):
        assert len(plain.encode(word)) > 1
        assert tokens_of(joined, word) == [word]
        assert count_tokens(joined, unseen(lang)) < count_tokens(plain, unseen(lang))


def test_text_without_joiners_is_cut_as_o200k_cuts_it(tmp_path):
    corpus = corpus_of(tmp_path, "eng_Latn", "tha_Thai")
    plain, joined = (tokpipe.train(corpus, vocab_size=1000, split=split) for split in ("o200k", "o200k_joiners"))
    texts = [text for text in TEXTS + texts_of(sentences("eng_Latn")) if not {"\u200c", "\u200d"} & set(text)]
    assert joined.encode_batch(texts) == plain.encode_batch(texts)
