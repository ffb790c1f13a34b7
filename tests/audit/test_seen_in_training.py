"""How much of the measured text a tokenizer was trained on."""

import json
import shutil

import pytest
from audit_support import by_lang, saved_report
from support import ROOT, SAMPLE, cli, make_records, sample_records, warned, write

import tokpipe
from tokpipe.text import drawn_texts


def seen(corpus, tokenizer, **settings):
    return by_lang(tokpipe.report(corpus, tokenizer, **settings), "seen_in_training")


def size(records):
    return sum(len(record["text"].encode()) for record in records)


def training_json(folder):
    return json.loads((folder / "training.json").read_bytes())


def test_documents_are_recognised_in_any_file_and_under_any_label(small, small_folder, gpt2, tmp_path):
    old, new = sample_records()[:7], make_records(5)
    corpus = write(tmp_path / "a.jsonl", [{"text": one["text"], "lang": "x"} for one in old + new] + new[:1])
    for tokenizer in (small, small_folder / "tokenizer.json", tokpipe.train(SAMPLE, vocab_size=300, classic=True)):
        assert seen(corpus, tokenizer) == {"code": 0, "x": pytest.approx(size(old) / size(old + new))}
    assert seen(corpus, gpt2) == {"code": None, "x": None}


@pytest.mark.parametrize(
    "settings", [{"sample": "40KB"}, {"holdout": "30%", "sample": "900KB"}, {"sample": "30KB", "classic": True}]
)
def test_it_is_the_share_that_the_sample_drew(settings, tmp_path):
    long_document = {"lang": "long", "text": " ".join(one["text"] for one in make_records(200, "long"))}
    corpus = write(tmp_path / "a.jsonl", [*make_records(300), long_document])
    tokpipe.train(corpus, tmp_path / "t", vocab_size=300, **settings)
    languages = training_json(tmp_path / "t")["sample"]["languages"]
    expected = {lang: one["bytes"] / one["seen_bytes"] for lang, one in languages.items()}
    assert seen(corpus, tmp_path / "t") == pytest.approx(expected, abs=0.002) and 0 < expected["long"] < 1


def test_a_large_sample_keeps_enough_documents_for_an_estimate(monkeypatch, tmp_path):
    monkeypatch.setattr(drawn_texts, "MOST_DOCUMENTS", 500)
    records = [record | {"lang": "x"} for record in make_records(9000)]
    for workers in (1, 2):
        for part in range(3):
            write(tmp_path / f"c/{part}.jsonl", records[part:3000:3])
        tokpipe.train(tmp_path / "c", tmp_path / f"t{workers}", vocab_size=260, classic=True, workers=workers)
    drawn = training_json(tmp_path / "t1")["drawn_texts"]
    assert drawn == training_json(tmp_path / "t2")["drawn_texts"] and len(drawn["documents"]["marks"]) == 5336
    assert seen(write(tmp_path / "all.jsonl", records), tmp_path / "t1")["x"] == pytest.approx(1 / 3, abs=0.04)


def test_text_that_was_cut_or_joined_since_is_recognised_by_its_lines(small, tmp_path):
    texts = [record["text"] for record in sample_records() if record["lang"] == "en"]
    assert seen(write(tmp_path / "a.txt", "\r\n".join(texts)), small) == {"und": 1}
    assert seen(write(tmp_path / "a.jsonl", [{"text": f" {text}\n"} for text in texts]), small) == {"und": 1}
    assert seen(tmp_path / "a.txt", tokpipe.train(tmp_path / "a.txt", vocab_size=260), text_unit="line") == {"und": 1}
    new_text = "\n".join([texts[0], *(record["text"] for record in make_records(20)[4:])])
    assert seen(write(tmp_path / "b.txt", new_text), small) == {"und": 0}


def test_what_cannot_be_known_is_empty(small_folder, tmp_path, caplog):
    lines = write(tmp_path / "a.txt", "one line\nand another\n")
    extended = tokpipe.train(lines, vocab_size=1502, extend=small_folder)
    assert (seen(lines, extended), seen(SAMPLE, extended)["en"]) == ({"und": 1}, None)

    folder = shutil.copytree(small_folder, tmp_path / "t")
    record = training_json(folder)
    write(folder / "training.json", json.dumps(record | {"fingerprint": "another's"}))
    assert seen(SAMPLE, folder)["en"] is None
    write(folder / "training.json", json.dumps(record | {"drawn_texts": {"marks": "?"}}))
    assert seen(SAMPLE, folder)["en"] is None and "damaged" in warned(caplog)[-1]


def test_a_record_of_the_first_release_knows_its_own_corpus(tmp_path):
    old = ROOT / "tests/golden/1"
    assert set(seen(old / "corpus", old / "tokenizer", on_error="skip").values()) == {1}
    assert set(seen(write(tmp_path / "a.jsonl", make_records(9)), old / "tokenizer").values()) == {None}


@pytest.mark.parametrize("report", [True, False])
def test_a_dataset_remembers(report, small_folder, tmp_path):
    dataset = tokpipe.encode(SAMPLE, shutil.copytree(small_folder, tmp_path / "t"), tmp_path / "d", report=report)
    shutil.rmtree(tmp_path / "t")
    assert set(seen(dataset, ()).values()) == set(seen(SAMPLE, dataset.path / "tokenizer").values()) == {1}


def test_a_toy_that_wins_on_its_own_text_is_said_to(small, gpt2, tmp_path):
    tokpipe.report(SAMPLE, [gpt2, small], tmp_path)
    report = saved_report(tmp_path)
    assert report["verdict"].startswith("small needs") and report["verdict"].endswith("without such a doubt is gpt2.")
    assert "trained on 100% of this text" in report["verdict"]
    summary = report["findings"][1]["summary"]
    assert summary.startswith("It was trained on 100%") and "cheapest" not in summary


def test_training_says_when_it_has_nothing_to_report_on(tmp_path):
    assert "No text was held out" in cli("train", SAMPLE, "-o", tmp_path, "--vocab-size", 300).stderr


def test_no_word_of_the_quickstart_costs_less_than_a_token(tmp_path):
    jobs = shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    held_out = tokpipe.run(jobs / "quickstart.toml")["train"]["held_out"]
    rows = saved_report(tmp_path / "out/quickstart/dataset/report")["rows"]
    assert len(held_out) == 14 and all(2 < one["tokens_per_word"] < 7 for one in [*held_out.values(), *rows])
