"""How a corpus, a dataset or a job uses the entries."""

import collections
import json
import shutil

import polars as pl
import pytest
import tokenizers
from entries_support import summary_of, tokens, wordpiece
from support import ROOT, SAMPLE, cli, jsonl, published, refused, sample_records, warned, write

import tokpipe


def counts_of(frame):
    return dict(frame.filter(pl.col("count") > 0).select("id", "count").rows())


@pytest.fixture(scope="module")
def expected(small_folder):
    library = tokenizers.Tokenizer.from_file(str(small_folder / "tokenizer.json"))
    return collections.Counter(number for record in sample_records() for number in library.encode(record["text"]).ids)


def test_any_corpus_gives_the_counts_of_the_library(small, expected, tmp_path):
    renamed = [{"body": record["text"]} for record in sample_records()]
    assert counts_of(tokpipe.vocab(small, corpus=SAMPLE)) == expected
    assert counts_of(tokpipe.vocab(small, corpus=renamed, text_field="body")) == expected


def test_datasets_give_them_too_whichever_tokenizer_made_them(small, gpt2, expected, tmp_path):
    own = tokpipe.encode(SAMPLE, small, tmp_path / "own", report=False)
    other = tokpipe.encode(SAMPLE, gpt2, tmp_path / "other", report=False)
    assert counts_of(tokpipe.vocab(small, corpus=own)) == expected
    assert counts_of(tokpipe.vocab(small, corpus=[own, other])) == expected + expected
    with refused(2, "Give only datasets, or only text"):
        tokpipe.vocab(small, corpus=[own, SAMPLE])


def test_a_dataset_that_has_lost_text_is_warned_of(small, tmp_path, caplog):
    dataset = tokpipe.encode(SAMPLE, wordpiece("the"), tmp_path, report=False, eos="none")
    warned(caplog)
    tokpipe.vocab(small, corpus=dataset)
    assert "does not give all of it back" in warned(caplog)[0]


def test_the_command_takes_the_corpus_flags(small_folder, expected):
    piped = jsonl({"body": record["text"]} for record in sample_records()).decode()
    done = cli("vocab", small_folder, "--corpus", "-", "--text-field", "body", "--json", input=piped)
    summary = json.loads(done.stdout)
    assert (summary["corpus"]["documents"], summary["corpus"]["tokens"]) == (len(sample_records()), expected.total())
    assert summary["corpus"]["too_small"] and "too small" in summary["warnings"][0]
    assert "Name one with --corpus" in cli("vocab", small_folder, "--text-field", "body", code=2).stderr
    assert "evidence only if the corpus resembles" in cli("vocab", small_folder, "--corpus", SAMPLE).stdout


def test_only_entries_that_text_could_have_trained_are_listed(tmp_path):
    tokenizer = wordpiece("the", "cat", "dog", "aardvark", "кот", "Upper", "[unused0]", "q")
    tokenizer.save(tmp_path / "t")
    corpus = write(tmp_path / "a.txt", "the q " * 500 + "cat " * 4 + "dog " * 5)
    frame = tokpipe.vocab(tokenizer, corpus=corpus)
    assert tokens(frame, pl.col("under_trained")) == ["cat", "aardvark", "кот"]

    summary = summary_of(tmp_path / "t", "--corpus", corpus)
    assert [entry["token"] for entry in summary["corpus"]["under_trained"]] == ["aardvark", "кот", "cat"]
    assert summary["corpus"]["scripts"] == [
        {"script": "Latin", "entries": 5, "absent_entries": 1, "rare_entries": 1, "tokens": 1009},
        {"script": "Cyrillic", "entries": 1, "absent_entries": 1, "rare_entries": 0, "tokens": 0},
    ]
    assert "warnings" not in summary


@pytest.mark.slow
def test_an_entry_that_occurs_is_not_called_unreachable():
    tokenizer = published("o200k_base.tiktoken")
    assert len(tokenizer.encode("\n//")) > 1  # its pattern keeps that whole only after punctuation
    frame = tokpipe.vocab(tokenizer, corpus=[{"text": "a\u0964\n// b"}])
    assert frame.filter(token="\n//").select("count", "unreachable").row(0) == (1, False)


# Jobs


def run_job(folder, text, **settings):
    return tokpipe.run(write(folder / "job.toml", text), **settings)


@pytest.mark.slow
def test_a_job_takes_its_own_tokenizer_and_corpora(tmp_path):
    job = f"""
    corpus = [{{ name = "a", paths = "{SAMPLE}/code.jsonl" }}, {{ name = "b", paths = "{SAMPLE}/passages.jsonl" }}]
    train = {{ output = "tokenizer", vocab_size = 400 }}
    vocab = {{ output = "tokenizer" }}
    """
    assert "vocab" not in run_job(tmp_path, job, train_only=True)
    assert "vocab" not in run_job(tmp_path, job, dry_run=True) and not list(tmp_path.glob("tokenizer/entries.*"))
    from_text = run_job(tmp_path, job)["vocab"]
    assert from_text["corpus"] == summary_of(tmp_path / "tokenizer", "--corpus", SAMPLE)["corpus"]
    assert (tmp_path / "tokenizer/entries.html").exists()

    with_datasets = run_job(tmp_path, job + 'encode = { output = "data", report = false }')
    assert with_datasets["vocab"] == from_text and not with_datasets["train"]["trained"]


def test_a_job_can_name_its_own_corpus_or_none(small_folder, expected, tmp_path):
    shutil.copytree(small_folder, tmp_path / "t")
    alone = run_job(tmp_path, 'vocab = { tokenizer = "t", against = "t", search = "the" }')["vocab"]
    assert alone["against"]["moved"] == 0 and alone["search"]["matches"] and "corpus" not in alone
    named = run_job(tmp_path, f'vocab = {{ tokenizer = "t", corpus = "{SAMPLE}" }}')["vocab"]
    assert named["corpus"]["tokens"] == expected.total()
    write(tmp_path / "job.toml", f'corpus.paths = "{SAMPLE}"\nvocab = {{ tokenizer = "t", corpus = [] }}')
    printed = cli("run", tmp_path / "job.toml").stdout
    assert "Longest entries" in printed and "under-trained" not in printed


def test_conversations_are_counted_in_their_dataset(tmp_path):
    folder = shutil.copytree(ROOT / "tests/golden/3", tmp_path / "chat")
    summary = run_job(folder, (folder / "job.toml").read_text() + "\n[vocab]\n")
    assert summary["vocab"]["corpus"]["documents"] == len(tokpipe.Dataset(folder / "dataset"))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("[vocab]", "[vocab] needs the key tokenizer"),
        ('vocab = { tokenizer = "t", corpus = "-" }', "cannot be stdin"),
        ('vocab = { tokenizer = "t", text_field = "a" }', "belongs in [corpus]"),
        ('corpus = { paths = "c", chat = "messages" }\nvocab.tokenizer = "t"', "Add [encode]"),
        ('train = { output = "t", corpus = "c" }', "a section of its own"),
    ],
)
def test_a_wrong_job_is_refused_before_any_work(job, message, tmp_path):
    with refused(2, message):
        run_job(tmp_path, job)
