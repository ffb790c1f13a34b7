"""Jobs with several [[corpus]] tables."""

import json
import shutil

import pytest
from support import ROOT, cli, contents, make_records, manifest, read_records, refused, stamps, stored, write

import tokpipe

CORPORA = """
[[corpus]]
name = "a"
paths = "a"
on_error = "skip"
[[corpus]]
name = "b"
paths = "b"
text_field = "body"
"""
TRAIN = '[train]\noutput = "tokenizer"\nvocab_size = 400\n'
ENCODE = '[encode]\noutput = "data"\nreport = false\n'
EXPORT = '[[export]]\noutput = "e"\nformat = "megatron"\n'


def as_bodies(records):
    return [{"id": record["id"], "lang": record["lang"], "body": record["text"], "n": 1} for record in records]


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "a/1.jsonl", make_records(60, "a"))
    write(tmp_path / "b/1.jsonl", as_bodies(make_records(30, "b")))
    return tmp_path


def run(folder, text, **overrides):
    return tokpipe.run(write(folder / "job.toml", text), **overrides)


def test_the_worked_example(tmp_path):
    jobs = shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    summary = json.loads(cli("run", jobs / "mix.toml", "--json").stdout)
    assert "warnings" not in summary
    out = tmp_path / "out/mix"
    main, val, annealing = (
        tokpipe.Dataset(out / stage, split=split).scan().collect()
        for stage, split in (("main", "train"), ("main", "val"), ("annealing", "train"))
    )
    assert set(main["dataset"]) == {"web", "code", "stories"}
    assert set(annealing["dataset"]) == {"web", "stories"}
    ids = [set(map(tuple, frame["input_ids"].to_list())) for frame in (main, val, annealing)]
    assert len(set.union(*ids)) == sum(map(len, ids))
    assert main["kept"].struct["score"].min() >= 2
    assert annealing["kept"].struct["score"].min() >= 4
    assert "GPL-3.0" not in main["kept"].struct["licence"]
    assert summary["export"][0]["books"]["dedup"]["documents"] == 2
    assert list(summary["report"]["datasets"]) == ["web", "code", "stories"]

    before = contents(out)
    again = tokpipe.run(jobs / "mix.toml")
    assert [stage["written"] for stage in again["export"]] == [False, False]
    assert contents(out) == before


def test_a_change_in_one_source_redoes_that_alone(folder):
    job = CORPORA + TRAIN + ENCODE + EXPORT
    run(folder, job)
    untouched = stamps(folder / "data/a/shards") | stamps(folder / "tokenizer")

    write(folder / "b/2.jsonl", as_bodies(make_records(5, "new")))
    assert run(folder, job, dry_run=True)["encode"]["b"]["reasons"] == {"new": ["2.jsonl"]}
    summary = run(folder, job)
    assert [summary["encode"][name]["shards_written"] for name in "ab"] == [0, 1]
    assert summary["export"][0]["train"]["documents"] == 95
    assert stored(folder / "data/b") == make_records(30, "b") + make_records(5, "new")

    changed = job.replace('"body"', '"body"\nlang = "de"\nkeep = "n"')
    with refused(2, "b: ", "--keep was [] and is ['n']", "--overwrite"):
        run(folder, changed)
    run(folder, changed, overwrite=True)
    assert [manifest(folder / "data" / name)["format_version"] for name in "ab"] == [1, 2]

    write(folder / "c/1.jsonl", make_records(5, "c"))
    summary = run(folder, '[[corpus]]\nname = "c"\npaths = "c"\n' + changed)
    assert list(summary["export"][0]["datasets"]) == ["c", "a", "b"]
    assert stamps(folder / "data/a/shards") | stamps(folder / "tokenizer") == untouched


def test_a_job_of_one_corpus_can_get_a_second(folder):
    run(folder, '[corpus]\npaths = "a"\n' + TRAIN + ENCODE)
    with refused(2, "is a dataset", "move it there"):
        run(folder, CORPORA + TRAIN + ENCODE)
    shutil.move(folder / "data", folder / "several/a")
    summary = run(folder, CORPORA + TRAIN + ENCODE.replace("data", "several"))
    assert not summary["train"]["trained"]
    assert [summary["encode"][name]["shards_written"] for name in "ab"] == [0, 1]


def test_parts_and_counts_cover_each_corpus(folder):
    job = CORPORA + TRAIN + "[count]\n" + ENCODE + 'shard_size = "5KB"\nkeep = "n"\n'
    run(folder, job, train_only=True)
    for part in ("0/2", "1/2"):
        run(folder, job, part=part)
    summary = run(folder, job)
    assert [summary["encode"][name]["shards_written"] for name in "ab"] == [0, 0]
    assert [summary["count"][name]["records"]["written"] for name in "ab"] == [60, 30]
    assert summary["warnings"] == ["a: No record has a value in the field 'n'. Check its name."]
    assert "Corpus b" in cli("run", folder / "job.toml").stdout


def test_without_weights_the_corpora_are_sampled_as_one(folder):
    write(folder / "both.jsonl", make_records(60, "a") + make_records(30, "b"))
    assert run(folder, CORPORA + TRAIN)["train"]["fingerprint"] == (
        tokpipe.train(folder / "both.jsonl", vocab_size=400).fingerprint
    )


@pytest.mark.parametrize("sample", ["all", "40KB"])
@pytest.mark.parametrize(("mix", "first_merge"), [({"a": 9, "b": 1}, "xy"), ({"a": 1, "b": 9}, "pq"), ({"b": 1}, "pq")])
def test_weights_decide_what_is_learned(mix, first_merge, sample, tmp_path):
    write(tmp_path / "a/1.jsonl", [{"text": f"xy,xy;xy.xy:xy {n}", "lang": "en"} for n in range(9000)])
    write(tmp_path / "b/1.jsonl", [{"body": f"pq,pq;pq.pq:pq {n}", "lang": "en"} for n in range(300)])
    weights = ", ".join(f"{name} = {weight}" for name, weight in mix.items())
    job = CORPORA + TRAIN + f'sample = "{sample}"\nmix = {{ {weights} }}\n'
    summary = run(tmp_path, job)["train"]
    assert tokpipe.Tokenizer.load(tmp_path / "tokenizer").token_bytes(256) == first_merge.encode()
    shares = {name: figures["share"] for name, figures in summary["sample"]["corpora"].items()}
    assert shares == pytest.approx({name: weight / sum(mix.values()) for name, weight in mix.items()}, abs=0.01)
    assert list(json.loads((tmp_path / "tokenizer/training.json").read_bytes())["sample"]["languages"]) == ["en"]
    with refused(2, "--mix was", "--retrain"):
        run(tmp_path, CORPORA + TRAIN + f'sample = "{sample}"\nmix = {{ a = 1, b = 1 }}\n')


def test_a_small_corpus_gets_its_weight_of_the_read_budget(tmp_path):
    write(tmp_path / "a/1.jsonl", make_records(9000, "a"))
    write(tmp_path / "b/1.jsonl", as_bodies(make_records(300, "b")))
    job = CORPORA + TRAIN + 'read_budget = "600KB"\nholdout = "5%"\nmix = { a = 1, b = 1 }\n'
    summary = run(tmp_path, job)["train"]
    assert summary["sample"]["stored_bytes_read"] < 700_000
    assert summary["sample"]["corpora"]["b"]["seen_bytes"] == sum(
        len(r["text"].encode()) for r in make_records(300, "b")
    )
    assert "en" in summary["held_out"]


def test_rejections_and_errors_name_their_corpus(folder):
    write(folder / "a/2.jsonl", "broken\n")
    run(folder, CORPORA + TRAIN + '[report]\noutput = "report"\n')
    for result in ("tokenizer", "report"):
        (line,) = read_records(folder / result / "rejected.jsonl")
        assert (line["corpus"], line["file"]) == ("a", "2.jsonl")
    shutil.rmtree(folder / "b")
    with refused(2, "b: "):
        tokpipe.run(folder / "job.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CORPORA.replace('name = "b"', "") + TRAIN, "[[corpus]] number 2 needs the key name"),
        (CORPORA.replace('name = "b"', 'name = "A"') + TRAIN, "Two corpora are called 'A'"),
        (CORPORA.replace('name = "b"', 'name = "../b"') + TRAIN, "in [[corpus]] number 2: name"),
        (CORPORA + "weight = 2\n" + TRAIN, "as in mix = {"),
        (CORPORA + 'keep = "source"\n' + TRAIN, "in the corpus b: --keep source"),
        (CORPORA + TRAIN + "mix = { aa = 1 }", "in [train]: There is no corpus 'aa'"),
        (CORPORA + TRAIN + "mix = { a = 1 }\nclassic = true", "mix and classic"),
        ('[corpus]\npaths = "a"\n' + TRAIN + "mix = { a = 1 }", "give lang_weight"),
        (CORPORA + TRAIN.replace('"tokenizer"', '"data/a"') + ENCODE, "its own output folder"),
        (CORPORA + TRAIN + ENCODE + EXPORT + 'by = "dataset"\nmix = { c = 1 }', "in [export]: There is no corpus 'c'"),
        (CORPORA + TRAIN + ENCODE + EXPORT + 'by = "n"', "--by cannot be 'n'"),
        (CORPORA + TRAIN + ENCODE + EXPORT + 'where = "n > 1"', "The columns are"),
        (CORPORA + TRAIN + ENCODE + EXPORT + 'where = "tokens >"', "parser error"),
        (CORPORA + TRAIN + ENCODE + EXPORT + 'after = "f"\n' + EXPORT.replace('"e"', '"f"'), "Put that export first"),
    ],
)
def test_a_wrong_job_is_refused_before_any_work(text, message, folder):
    with refused(2, message):
        run(folder, text)
    assert sorted(path.name for path in folder.iterdir()) == ["a", "b", "job.toml"]
