"""characters_lost, and what follows from it."""

import json
import shutil

import pytest
import tokenizers
from audit_support import BERT, XLM_R, by_lang, flores, saved_report
from support import ROOT, SAMPLE, cli, from_hub, from_json, published, refused, write
from tokenizers import models, normalizers, pre_tokenizers

import tokpipe

LETTERS = [*"abcdefé", "ab"]


def made(model, normalizer=None, pre_tokenizer=None):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer or pre_tokenizers.WhitespaceSplit()
    return from_json(tokenizer.to_str().encode())


def numbered(entries):
    return {entry: number for number, entry in enumerate(entries)}


def wordpiece(normalizer=None):
    entries = ["[UNK]", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
    return made(models.WordPiece(numbered(entries), unk_token="[UNK]"), normalizer)


def unigram(normalizer=None):
    scored = [(entry, -1.0) for entry in ["<unk>", "▁", *LETTERS]]
    return made(models.Unigram(scored, 0), normalizer, pre_tokenizers.Metaspace())


def dropping_bpe():
    return made(models.BPE(numbered(LETTERS), [("a", "b")]))


def word_level():
    return made(models.WordLevel(numbered(["[UNK]", "ab"]), "[UNK]"))


@pytest.mark.parametrize(
    ("make", "text", "lost"),
    [
        (wordpiece, "ab  abж\n\tc", 3 / 6),  # a word is unknown as a whole
        (wordpiece, "ab [UNK]", 5 / 7),
        (wordpiece, "a " + "b" * 101, 101 / 102),
        (unigram, "ab жжж aж", 4 / 7),  # one unknown token stands for a run
        (dropping_bpe, "жжab 中c", 3 / 6),
        (dropping_bpe, "жж", 1),
        (word_level, "ab abc", 3 / 5),
        (lambda: wordpiece(normalizers.BertNormalizer()), "AB E\u0301 É", 0),
        (lambda: wordpiece(normalizers.BertNormalizer()), "a\x07b", 1 / 3),  # from the middle of a token
        (lambda: unigram(normalizers.NFKC()), "ａｂ e\u0301 ﬀ", 0),
        (lambda: unigram(normalizers.NFKC()), "o\u0301 ab", 2 / 4),
        (lambda: unigram(normalizers.Replace(tokenizers.Regex("c+d"), "")), "ab ccd c d", 3 / 7),
        (lambda: unigram(normalizers.Replace("\u200b", " ")), "ab\u200bab", 0),
        (lambda: unigram(normalizers.Replace("!", " ")), "ab!ab", 1 / 5),
        (lambda: tokpipe.train(SAMPLE, vocab_size=300, normalize="strip-punctuation"), "it's, so", 2 / 7),
        (lambda: tokpipe.train(SAMPLE, vocab_size=300, normalize=["nfkc", "lowercase"]), "Ｔhe e\u0301", 0),
        (lambda: published("smollm2.tokenizer.json"), "a\x04b c", 1 / 4),  # it lacks that byte
        (lambda: published("mistral-v1.sentencepiece.model"), " 🦩 ᱚ\n\x00", 0),
        (unigram, " \n ", 0),
    ],
)
def test_it_follows_the_definition_for_a_corpus_and_its_dataset(make, text, lost, tmp_path):
    tokenizer = make()
    corpus = write(tmp_path / "a.jsonl", [{"text": text, "lang": "x"}, {"text": "ab", "lang": "y"}])
    expected = pytest.approx({"x": lost, "y": 0})
    assert by_lang(tokpipe.report(corpus, tokenizer), "characters_lost") == expected
    tokpipe.encode(corpus, tokenizer, tmp_path / "d", eos="none")
    assert {row["lang"]: row["characters_lost"] for row in saved_report(tmp_path / "d/report")["rows"]} == expected


def test_a_rare_loss_is_found_outside_the_word_sample(tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "ab cd " * 50}] * 300 + [{"text": "ж"}])
    failed = "characters_lost of und is 1.667e-05, above the limit of 0"
    with refused(4, failed):
        tokpipe.report(corpus, dropping_bpe(), word_sample="1KB", max="characters_lost=0")


def test_a_dataset_without_its_source(tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "ab жж", "lang": "ru"}, {"text": "ab", "lang": "en"}])
    dataset = tokpipe.encode(corpus, unigram(), tmp_path / "d", eos="none")
    corpus.unlink()
    for _ in range(2):  # the second from the report that the first writes
        cli("report", dataset.path)
        assert by_lang(tokpipe.report(dataset), "characters_lost") == {"en": 0, "ru": 0.5}
    tokpipe.report(dataset, dropping_bpe(), tmp_path / "r")
    assert saved_report(tmp_path / "r")["verdict"].startswith("No verdict")

    shutil.rmtree(dataset.path / "report")
    with refused(4, "characters_lost of ru could not be measured"):
        tokpipe.report(dataset, output=tmp_path / "r", max="characters_lost=60%")
    (score,) = saved_report(tmp_path / "r")["scoreboard"]
    assert (score["characters_lost"], score["loses_text"]) == (None, ["ru"])


def verdict_on(text, tokenizers, folder, **settings):
    tokpipe.report(text, tokenizers, folder / "r", **settings)
    return saved_report(folder / "r")["verdict"]


@pytest.mark.parametrize(("normalize", "is_fair"), [("lowercase", False), ("strip-punctuation", False), ("nfc", True)])
def test_text_that_a_datasets_tokenizer_has_changed_gives_no_verdict(normalize, is_fair, bytewise, tmp_path):
    changing = tokpipe.train(SAMPLE, vocab_size=300, normalize=normalize)
    dataset = tokpipe.encode(iter([{"text": "Cafe\u0301!"}]), changing, tmp_path / "d", report=False)
    assert verdict_on(dataset, bytewise, tmp_path).startswith("No verdict") != is_fair
    assert [score["comparable"] for score in saved_report(tmp_path / "r")["scoreboard"]] == [is_fair] * 2


def test_a_chat_template_gives_no_verdict(bytewise, tmp_path):
    assert "chat template" in verdict_on(ROOT / "tests/golden/3/dataset", bytewise, tmp_path)


def test_a_tokenizer_that_changes_text_is_not_recommended(bytewise, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "AB AB AB"}] * 3)
    verdict = verdict_on(corpus, [wordpiece(normalizers.Lowercase()), bytewise], tmp_path)
    assert verdict == (
        "test needs 62% fewer tokens than tokenizer, but it changes the text of 100% of the documents; "
        "the best without such a doubt is tokenizer."
    )


def test_one_stray_document_is_named_but_decides_nothing(bytewise, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "ab ab ab", "lang": "en"}] * 500 + [{"text": "ж", "lang": "ru"}])
    verdict = verdict_on(corpus, [bytewise, wordpiece()], tmp_path)
    assert verdict.startswith("test needs 62% fewer tokens than tokenizer, but it loses 100% of Russian (ru)")


def test_nothing_is_measured_against_a_reference_that_is_lost(tmp_path):
    corpus = write(
        tmp_path / "a.jsonl", [{"id": 1, "text": "ab a", "lang": "en"}, {"id": 1, "text": "ж", "lang": "ru"}]
    )
    verdict = verdict_on(corpus, [wordpiece(), unigram()], tmp_path, align="id", reference="ru")
    report = saved_report(tmp_path / "r")
    assert verdict.startswith("No tokenizer keeps all the text") and {row["premium"] for row in report["rows"]} == {
        None
    }
    assert report["findings"][0]["summary"].endswith("so there is no premium.")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lossy")
    langs = ("eng_Latn", "deu_Latn", "khm_Khmr", "lao_Laoo", "amh_Ethi", "sat_Olck", "yor_Latn", "tam_Taml", "kor_Hang")
    corpus = write(folder / "a.jsonl", flores(*langs))
    gpt2 = published("gpt2.tokenizer.json")
    tokpipe.report(corpus, [from_hub(BERT), from_hub(XLM_R), gpt2], folder, align="id", reference="en")
    return folder


@pytest.mark.slow
def test_the_known_losses_of_bert_and_xlm_r(audited):
    lost = {(row["tokenizer"], row["lang"]): row["characters_lost"] for row in saved_report(audited)["rows"]}
    assert all(lost[BERT, lang] > 0.88 for lang in ("khm_Khmr", "lao_Laoo", "amh_Ethi"))
    assert lost[XLM_R, "sat_Olck"] > 0.96
    assert all(lost[XLM_R, lang] < 0.005 for lang in ("khm_Khmr", "yor_Latn", "eng_Latn"))

    oracle = tokenizers.Tokenizer.from_pretrained(BERT)
    texts = [record["text"] for record in flores("lao_Laoo")]
    known = 0
    for encoded in oracle.encode_batch(texts, add_special_tokens=False):
        known += sum(len(token.removeprefix("##")) for token in encoded.tokens if token != "[UNK]")
    assert lost[BERT, "lao_Laoo"] == pytest.approx(1 - known / len("".join("".join(texts).split())))


@pytest.mark.slow
def test_losing_text_wins_nothing(audited):
    report = saved_report(audited)
    gpt2, _, bert = report["scoreboard"]
    assert (gpt2["tokenizer"], bert["tokenizer"]) == ("gpt2", BERT) and bert["tokens"] < gpt2["tokens"] / 3
    assert report["verdict"].startswith("Use gpt2: it is the only one that keeps the text;")
    assert set(bert["loses_text"]) == {"khm_Khmr", "lao_Laoo", "amh_Ethi", "sat_Olck"}
    assert report["findings"][0]["summary"].startswith("It loses 9")

    kept = [row["premium"] for row in report["rows"][:9] if row["lang"] not in bert["loses_text"]]
    gini = sum(abs(a - b) for a in kept for b in kept) / (2 * len(kept) * sum(kept))
    assert bert["gini"] == report["totals"][0]["gini"] == pytest.approx(gini)


@pytest.mark.slow
def test_a_cause_tells_a_language_from_the_cheaper_ones(audited):
    yoruba = next(one for one in saved_report(audited)["findings"][1]["languages"] if one["lang"] == "yor_Latn")
    assert all("hardly any token has" in cause for cause in yoruba["causes"])


@pytest.mark.slow
def test_a_scheduled_audit_fails_on_it(audited):
    done = cli("report", audited / "a.jsonl", "-t", BERT, "--max", "characters_lost=5%", "--json", code=4)
    breaches = json.loads(done.stdout)["breaches"]
    assert [breach["lang"] for breach in breaches] == ["amh_Ethi", "khm_Khmr", "lao_Laoo", "sat_Olck"]
