"""A verb touches only its own files, in a folder that other verbs write to as well."""

import itertools
import json
import pickle
import shutil

import pytest
from support import ROOT, contents, refused, write

from tokpipe.storage.output import Output, claimed_in
from tokpipe.storage.owners import REJECTED, Owner

RELEASED = ROOT / "tests/golden/1"
RELEASED_FOLDERS = {Owner.DATASET: "dataset", Owner.TOKENIZER: "tokenizer", Owner.EXPORT: "megatron"}
WITH_REJECTIONS = [Owner.DATASET, Owner.TOKENIZER, Owner.REPORT]


def description(owner, rejected, **more):
    """Return as much of a result's JSON file as tells whether it has rejections."""
    counts = {"records": {"rejected": rejected}}
    if owner is Owner.TOKENIZER:
        counts = {"sample": counts}
    return json.dumps({"format": owner.format_name, **counts, **more}).encode()


def write_result(folder, owner, rejected=0):
    """Write a result as its verb does: with a list of rejections, or else removing the last one."""
    files = {REJECTED: f"of the {owner}".encode()} if rejected else {}
    files[owner.json_file] = description(owner, rejected)
    output = Output(folder, owner)
    with output.working():
        output.write(files)
        if not rejected:
            output.remove([REJECTED])


def copy_of_released(owner, tmp_path):
    return shutil.copytree(RELEASED / RELEASED_FOLDERS[owner], tmp_path / "copy")


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(WITH_REJECTIONS, 2)))
def test_a_result_without_rejections_leaves_those_of_another(first, second, tmp_path):
    write_result(tmp_path, first, rejected=1)
    write_result(tmp_path, second)
    assert (tmp_path / REJECTED).read_text() == f"of the {first}"
    assert REJECTED in claimed_in(tmp_path)

    write_result(tmp_path, first)
    assert not (tmp_path / REJECTED).exists()
    write_result(tmp_path, second, rejected=1)
    assert (tmp_path / REJECTED).read_text() == f"of the {second}"


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(WITH_REJECTIONS, 2)))
def test_two_results_cannot_both_list_rejections(first, second, tmp_path):
    write_result(tmp_path, first, rejected=1)
    before = contents(tmp_path)
    with refused(2, f"{tmp_path / REJECTED} belongs to the {first}", "Choose another output folder"):
        write_result(tmp_path, second, rejected=1)
    assert contents(tmp_path) == before
    write_result(tmp_path, first, rejected=2)


@pytest.mark.parametrize(
    ("owner", "writer"),
    [(owner, writer) for owner in RELEASED_FOLDERS for writer in Owner if writer is not owner],
)
def test_no_file_of_a_released_folder_is_another_verbs_to_touch(owner, writer, tmp_path):
    folder = copy_of_released(owner, tmp_path)
    before = contents(folder)
    output = Output(folder, writer)
    with output.working():
        output.remove(output.claimed())
        for name in output.claimed():
            with refused(2, f"{name} belongs to the {owner}"):
                output.write({name: b"new"})
    assert contents(folder) == before


@pytest.mark.parametrize("owner", RELEASED_FOLDERS)
def test_every_file_of_a_released_folder_is_its_own_verbs_to_remove(owner, tmp_path):
    output = Output(copy_of_released(owner, tmp_path), owner)
    names = output.claimed()
    with output.working():
        output.remove(names)
    assert not output.claimed()
    assert not names & contents(output.root).keys()


def test_replacing_an_export_keeps_the_results_beside_it(tmp_path):
    folder = copy_of_released(Owner.EXPORT, tmp_path)
    write_result(folder, Owner.REPORT, rejected=1)
    tokenizer = Output(folder, Owner.TOKENIZER)
    with tokenizer.working():
        tokenizer.write({"tokenizer.model": b"model", "tokenizer_config.json": b"{}"})
    export = Output(folder, Owner.EXPORT)
    with export.working():
        export.replace_all({"val.bin": export.stage(b"ids"), "export.json": export.stage(b"{}")})
    expected = {"export.json", "val.bin", "report.json", REJECTED, "tokenizer.model", "tokenizer_config.json"}
    assert export.claimed() == expected
    assert {name for name in contents(folder) if not name.startswith(".")} == expected


def test_a_report_on_a_dataset_has_no_rejections_of_its_own(tmp_path):
    write(tmp_path / "report.json", description(Owner.REPORT, 1, made_from={}))
    write_result(tmp_path, Owner.TOKENIZER, rejected=1)


def test_the_dataset_wins_where_two_results_list_rejections(tmp_path):
    folder = copy_of_released(Owner.DATASET, tmp_path)
    write(folder / "report.json", description(Owner.REPORT, 1))
    Output(folder, Owner.DATASET).refuse_other_results([REJECTED])
    with refused(2, "belongs to the dataset"):
        Output(folder, Owner.REPORT).refuse_other_results([REJECTED])


def test_a_damaged_result_keeps_its_rejections(tmp_path):
    folder = copy_of_released(Owner.DATASET, tmp_path)
    write(folder / "manifest.json", (folder / "manifest.json").read_bytes()[:300])
    write_result(folder, Owner.REPORT)
    assert (folder / REJECTED).exists()


def test_a_users_json_file_is_no_result(tmp_path):
    write(tmp_path / "manifest.json", "[1, 2]")
    write_result(tmp_path, Owner.REPORT, rejected=1)


def test_a_copy_without_hidden_files_is_adopted_though_another_verb_came_first(tmp_path):
    folder = copy_of_released(Owner.DATASET, tmp_path)
    shutil.rmtree(folder / ".tokpipe")
    write_result(folder, Owner.REPORT)
    output = Output(folder, Owner.DATASET)
    with refused(2, "not written by tokpipe"):
        output.refuse_foreign([REJECTED])
    output.adopt("manifest.json", "tokpipe-dataset", ["manifest.json", REJECTED])
    with output.working():
        output.write({REJECTED: b"new"})
    assert output.claimed() == {"manifest.json", REJECTED, "report.json"}


def test_adopting_takes_nothing_from_another_result(tmp_path):
    write_result(tmp_path, Owner.REPORT, rejected=1)
    write_result(tmp_path, Owner.DATASET)
    shutil.rmtree(tmp_path / ".tokpipe")
    output = Output(tmp_path, Owner.DATASET)
    output.adopt("manifest.json", "tokpipe-dataset", ["manifest.json", REJECTED])
    with output.working():
        output.claim(["manifest.json"])
        output.remove([REJECTED])
    assert (tmp_path / REJECTED).read_text() == "of the report"


def test_a_stamp_ends_only_when_its_own_verb_writes(tmp_path):
    write_result(tmp_path, Owner.REPORT)
    report = Output(tmp_path, Owner.REPORT)
    report.write_stamp(["input"], ["report.json"])
    write_result(tmp_path, Owner.TOKENIZER)
    assert report.stamp_matches(["input"])
    assert not report.stamp_matches(["other input"])
    write_result(tmp_path, Owner.REPORT)
    assert not report.stamp_matches(["input"])


def test_a_worker_gets_the_owner_with_the_folder(tmp_path):
    sent = pickle.loads(pickle.dumps(Output(tmp_path, Owner.EXPORT)))
    assert (sent.root, sent.owner) == (tmp_path, Owner.EXPORT)
