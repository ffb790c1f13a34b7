"""Which documents an export holds: the validation split, the languages and their mix."""

from collections import Counter

import xxhash
from exported import RECORDS, exported_numbers, read_documents
from support import make_records, write

import tokpipe


def texts_in(folder, split, tokenizer):
    return {tokenizer.decode(ids[:-1]) for ids in read_documents(folder, split, tokenizer.eos_id)}


def test_validation_stays_put_and_keeps_duplicates_together(data, small, tmp_path):
    numbers = exported_numbers(data, tmp_path / "first", split="val", validation="20%")
    held_out = {RECORDS[number]["text"] for number in numbers}
    texts = [record["text"] for record in RECORDS]
    assert held_out == {text for text in texts if xxhash.xxh3_64_intdigest(text.encode()) < 0.2 * 2**64}
    assert 130 < len(held_out) < 230

    duplicates = [record | {"id": "again"} for record in RECORDS]
    corpus = write(tmp_path / "grown.jsonl", make_records(200, "new") + duplicates + RECORDS[::-1])
    grown = tokpipe.encode(corpus, small, tmp_path / "grown", report=False)
    tokpipe.export(grown, tmp_path / "second", format="megatron", validation=0.2)
    held_out_later = texts_in(tmp_path / "second", "val", small)
    assert held_out <= held_out_later
    assert held_out_later.isdisjoint(texts_in(tmp_path / "second", "train", small))


def test_languages_are_selected_by_any_of_their_names(data, tmp_path):
    numbers = exported_numbers(data, tmp_path, only_lang=["eng_Latn", "hi"])
    assert {RECORDS[number]["lang"] for number in numbers} == {"en", "hi"}


def test_each_language_of_a_mix_is_within_one_document_of_its_target(data, tmp_path):
    copies = Counter(exported_numbers(data, tmp_path, mix="en=9,hi=1", tokens="30K", shuffle=1))
    summary = tokpipe.export(data, tmp_path, format="megatron", mix={"hi": 1, "en": 9}, tokens=30_000, shuffle=1)
    for lang, target in {"en": 27_000, "hi": 3000}.items():
        lengths = {number: len(data[number]) for number, record in enumerate(RECORDS) if record["lang"] == lang}
        available = sum(lengths.values())
        tokens = sum(copies[number] * length for number, length in lengths.items())
        assert target - max(lengths.values()) < tokens <= target
        assert (target > available) == (lang == "en")
        whole_epochs = target // available
        assert {copies[number] for number in lengths} == {whole_epochs, whole_epochs + 1}
        assert summary["languages"][lang]["tokens"] == tokens
        assert summary["languages"][lang]["epochs"] == tokens / available


def test_a_mix_without_a_budget_repeats_nothing(data, tmp_path):
    copies = Counter(exported_numbers(data, tmp_path, mix=["en=1", "hi=1"]))
    assert max(copies.values()) == 1
