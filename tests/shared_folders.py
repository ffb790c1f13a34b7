"""Helpers for the tests in which one verb writes into a folder that holds another's result."""

from support import contents, jsonl, make_records, write

import tokpipe

REJECTED = "rejected.jsonl"


def clean_corpus(folder):
    return write(folder / "clean.jsonl", make_records(30))


def flawed_corpus(folder, name="flawed.jsonl"):
    """Write a corpus with one record to reject."""
    return write(folder / name, jsonl(make_records(30)) + b"not JSON\n")


def make_result(kind, corpus, tokenizer, folder):
    """Write a dataset, a tokenizer, a report or an export, and return its files."""
    if kind == "dataset":
        tokpipe.encode(corpus, tokenizer, folder, on_error="skip")
    elif kind == "tokenizer":
        tokpipe.train(corpus, folder, vocab_size=300, on_error="skip")
    elif kind == "report":
        tokpipe.report(corpus, tokenizer, folder, on_error="skip")
    else:
        dataset = folder.with_name("exported")
        make_result("dataset", corpus, tokenizer, dataset)
        tokpipe.export(dataset, folder, format="megatron")
    return visible_files(folder)


def visible_files(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def assert_only_added(folder, before, names):
    after = visible_files(folder)
    assert after.keys() == before.keys() | names
    assert {name: after[name] for name in before} == before
