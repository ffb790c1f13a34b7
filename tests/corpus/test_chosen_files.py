"""Splits, twins, side files, --exclude, and files that are named or globbed."""

import gzip
import json
import shutil

import pytest
from corpus_files import texts
from layouts import DE, EN, advice, parquet_of, plain, tar_of, zip_of
from support import cli, jsonl, refused, rows, warned, write

import tokpipe


def files_named(folder, names):
    for name in names:
        write(folder / name, name if name.endswith((".txt", ".md", ".py")) else plain([name]))
    return folder


@pytest.mark.parametrize(
    ("training", "held_out"),
    [
        (["data/train-00000-of-00001.jsonl"], ["data/test-00000-of-00001.jsonl", "data/validation-00000.jsonl"]),
        (["en/c4-train.00000-of-01024.json"], ["en/c4-validation.00000-of-00008.json"]),
        (["c4-af.tfrecord-00000-of-00064.json"], ["c4-af-validation.tfrecord-00000-of-00001.json"]),
        (["train/00.jsonl", "train/contest.jsonl"], ["val.jsonl", "test.jsonl"]),
        (["train/chunk1/example_train_0.jsonl"], ["validation/chunk1/example_holdout_0.jsonl"]),
        (["deu_Latn/train/0.jsonl"], ["deu_Latn/test/0.jsonl", "deu_Latn_removed/train/0.jsonl"]),
        (["data.jsonl"], ["test.jsonl", "validation.jsonl"]),
        (["o.jsonl", "x_test_corpus/x_train.jsonl"], ["x_test_corpus/x_test_0.jsonl"]),
        (["o.jsonl", "train-test-split/train.jsonl"], ["train-test-split/test.jsonl"]),
        (["Stories-train.txt"], ["Stories-valid.txt"]),
    ],
)
def test_held_out_files_get_a_warning_whose_advice_works(training, held_out, encode, tmp_path, caplog):
    corpus = files_named(tmp_path / "c", training + held_out)
    assert sorted(texts(encode(corpus))) == sorted(training + held_out)
    (warning,) = warned(caplog)
    assert all(name in warning for name in held_out)
    assert texts(encode(corpus, exclude=advice(warning)[1::2])) == training
    assert warned(caplog) == []


@pytest.mark.parametrize(
    "names",
    [
        ["dev.jsonl", "devtest.jsonl"],
        ["dev.jsonl", "test.jsonl"],
        ["The Train Robbery.txt", "A Test of Courage.txt"],
        ["latest.jsonl", "train.jsonl"],
        ["test/train-0.jsonl", "test/train-1.jsonl"],
    ],
)
def test_other_names_get_none(names, encode, tmp_path, caplog):
    encode(files_named(tmp_path / "test", names))
    encode(f"{files_named(tmp_path / 'code', ['train.py', 'test_train.py', 'test_model.py'])}/*.py")
    assert warned(caplog) == []


@pytest.mark.parametrize("pattern", ["old", "old/", "c/old", "./old", "**/old/**", "*/old/*", "b.*", "{root}/c/old/*"])
def test_the_ways_to_spell_an_exclusion(pattern, encode, tmp_path, caplog):
    root = tmp_path / "in"
    corpus = files_named(root / "c", ["new/a.jsonl", "old/b.jsonl", "older/c.jsonl"])
    for given in (corpus, f"{corpus}/*/*.jsonl", sorted(corpus.iterdir()), sorted(corpus.glob("*/*"))):
        assert texts(encode(given, exclude=pattern.format(root=root))) == ["new/a.jsonl", "older/c.jsonl"]
    assert warned(caplog) == []


def test_an_exclusion_of_nothing_or_of_everything(encode, tmp_path, caplog):
    corpus = files_named(tmp_path / "old/c", ["a.jsonl"])
    assert texts(encode(corpus, exclude="old")) == ["a.jsonl"]
    assert "matches nothing with 'old'" in warned(caplog)[0]
    with refused(2, "--exclude leaves no data file"):
        encode(corpus, exclude="*.jsonl")
    (corpus / "broken.jsonl").symlink_to("nowhere")
    assert texts(encode(corpus, exclude="broken*")) == ["a.jsonl"]


def test_a_rerun_drops_what_is_now_excluded(small, tmp_path):
    corpus = files_named(tmp_path / "c", ["test.jsonl", "train.jsonl"])
    tokpipe.encode(corpus, small, tmp_path / "out")
    tokpipe.encode(corpus, small, tmp_path / "out", exclude="test.*")
    assert texts(tmp_path / "out") == ["train.jsonl"]


TWINS = {
    "a.jsonl.gz": lambda records: gzip.compress(jsonl(records)),
    "a (1).jsonl": jsonl,
    "a.parquet": parquet_of,
    "parquet/a.parquet": parquet_of,
    "a-0123456789abcdef.jsonl": jsonl,
    "a.zip": lambda records: zip_of({"x.jsonl": records}),
    "download.tar.gz": lambda records: tar_of({"data/a.jsonl": records}, "w:gz"),
}


@pytest.mark.parametrize("name", TWINS)
def test_the_same_data_twice_gets_a_warning(name, encode, tmp_path, caplog):
    write(tmp_path / "c/a.jsonl", plain(DE))
    write(tmp_path / "c" / name, TWINS[name](plain(DE)))
    assert texts(encode(tmp_path / "c")) == DE + DE
    (warning,) = warned(caplog)
    assert all(part in warning for part in (name, "a.jsonl", "--exclude"))
    write(tmp_path / "c" / name, TWINS[name](plain(EN)))
    encode(tmp_path / "c")
    assert warned(caplog) == []


def test_publishers_side_files_are_passed_over(encode, tmp_path, caplog):
    sides = ["de_sha256.txt", "dewiki-md5sums.txt", "checksum.sha256", "urls.txt", "deu_Latn_map.txt"]
    sides += ["deu-words.txt", "deu-co_n.txt", "deu-import.sql", "dumpstatus.json"]
    data = ["a.jsonl", "bad-checksum.txt", "bad-words.txt", "deu-sentences.txt", "the_map.txt"]
    assert texts(encode(files_named(tmp_path / "c", sides + data))) == data
    assert all(name in caplog.text for name in sides)
    assert warned(caplog) == []


def test_what_is_named_or_globbed_is_read(encode, tmp_path, caplog):
    docs = files_named(tmp_path / "docs", ["README.md", "intro.md", "sub/use.md", "requirements.txt", "get.py"])
    code = files_named(tmp_path / "src", ["_metadata.py", "license.py", "main.py", ".hidden.py"])
    assert texts(encode(docs / "README.md")) == ["README.md"]
    assert texts(encode(f"{docs}/**/*.md")) == ["README.md", "intro.md", "sub/use.md"]
    assert texts(encode(f"{docs}/**/*")) == ["intro.md", "requirements.txt", "sub/use.md"]
    assert texts(encode(f"{code}/*.py")) == ["_metadata.py", "license.py", "main.py"]
    assert texts(encode(code, input_format="text")) == ["_metadata.py", "license.py", "main.py"]
    assert warned(caplog) == []


def test_a_name_that_tells_nothing_is_text_with_a_warning(encode, tmp_path, caplog):
    write(tmp_path / "c/part-00000", "some text")
    assert texts(encode(f"{tmp_path}/c/part-*")) == ["some text"]
    assert "--input-format" in warned(caplog)[0]
    with refused(2, "a.dat", "--input-format"):
        encode(write(tmp_path / "a.dat", b"\1\0\2\0\0"))


def test_a_script_beside_records_is_not_globbed(encode, tmp_path, caplog):
    corpus = files_named(tmp_path / "c", ["a.jsonl", "fetch.py", "README.md"])
    assert texts(encode(f"{corpus}/*")) == ["a.jsonl"]
    assert warned(caplog) == []
    encode([corpus / "a.jsonl", corpus / "README.md"])
    assert "README.md. --exclude" in warned(caplog)[0]


def test_a_stray_file_does_not_stand_for_its_folder(encode, tmp_path, caplog):
    corpus = files_named(tmp_path / "c", ["a.txt", "intro.md", "use.md"])
    assert texts(encode(corpus)) == ["a.txt"]
    (warning,) = warned(caplog)
    assert all(part in warning for part in ("Most of", "intro.md", "*.md"))


def test_a_result_is_no_corpus(encode, small, small_folder, tmp_path):
    dataset = encode(write(tmp_path / "a.jsonl", plain(DE)))
    copy = shutil.copytree(dataset, tmp_path / "copy", ignore=shutil.ignore_patterns(".tokpipe"))
    for given in (dataset, dataset / "shards", f"{dataset}/shards/*", copy, copy / "shards"):
        with refused(3, "is a dataset", "`report` and `export` take it"):
            tokpipe.count(given, small)
    with refused(3, "is a dataset"):
        tokpipe.train(tokpipe.Dataset(dataset), vocab_size=300)
    tokpipe.export(dataset, tmp_path / "export", format="megatron")
    with refused(3, "is an export"):
        encode(tmp_path / "export")
    with refused(3, "is a tokenizer", "-t"):
        encode(small_folder)


def test_a_flag_that_is_given_twice_says_what_it_dropped(small_folder, tmp_path):
    path = write(tmp_path / "a.json", json.dumps([{"instruction": "Ask.", "output": "Answer."}]))
    flags = ["--text-field", "instruction", "--text-field=output", "--workers", 1, "--workers", 1, "--no-report"]
    flags += ["-o", tmp_path / "first", "--output", tmp_path / "out", "--exclude", "a.x", "--exclude", "b.x"]
    summary = json.loads(cli("encode", path, "-t", small_folder, *flags, "-q", "--json").stdout)
    assert [row["text"] for row in rows(tmp_path / "out")] == ["Answer."]
    assert [warning for warning in summary["warnings"] if "takes one value" in warning] == [
        f"--output takes one value, so '{tmp_path}/out' is used and '{tmp_path}/first' is dropped.",
        "--text-field takes one value, so 'output' is used and 'instruction' is dropped.",
    ]
