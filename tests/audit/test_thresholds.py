"""Limits on a report's figures, and on their drift."""

import shutil

from audit_support import saved_report
from support import SAMPLE, cli, refused, write

import tokpipe


def test_a_maximum(small_folder, tmp_path):
    command = ["report", SAMPLE, "-t", small_folder, "-o", tmp_path]
    for _ in range(2):  # also when the report is up to date
        failed = cli(
            *command, "--max", "fertility:ENG=1.01", "--max", "fertility=99", "--max", "fertility:zu=9", code=4
        )
        assert "fertility of en is" in failed.stderr and "zu could not be measured" in failed.stderr
    assert [breach["lang"] for breach in saved_report(tmp_path)["breaches"]] == ["en", "zu"]
    worst = max(saved_report(tmp_path)["rows"], key=lambda row: row["fertility"])
    limits = {"fertility": worst["fertility"] - 1e-6}
    with refused(4, f"fertility of {worst['lang']} is"):
        tokpipe.report(SAMPLE, small_folder, max=limits)
    assert len(tokpipe.report(SAMPLE, small_folder, max=limits | {f"fertility:{worst['lang']}": 99})) == 15
    assert "'fertility'" in cli(*command, "--max", "fertilty=2", code=2).stderr


def test_drift_in_a_scheduled_job(small_folder, tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "c")
    tokpipe.report(tmp_path / "c", small_folder, tmp_path / "accepted")
    job = f"corpus.paths = 'c'\n[report]\noutput = 'r'\ntokenizers = '{small_folder}'\n"
    job += "max_drift = '5%'\ncompare_to = 'accepted'"
    cli("run", write(tmp_path / "job.toml", job))
    write(tmp_path / "c/junk.jsonl", [{"lang": "de", "text": "qzxqzxqzxqzxqzx " * 99}])
    errors = [
        line for line in cli("run", tmp_path / "job.toml", code=4).stderr.splitlines() if line.startswith("Error")
    ]
    assert len(errors) == 1 and "tokens_per_word of de went from" in errors[0]
    with refused(2, "Compare to a copy"):
        tokpipe.report(SAMPLE, small_folder, tmp_path / "r", max_drift=0.1, compare_to=tmp_path / "r")


def test_gini_does_not_drift_because_a_language_is_gone(bytewise, tmp_path):
    records = [{"id": 1, "lang": "en", "text": "a"}, {"id": 1, "lang": "de", "text": "bb"}]
    parallel = {"align": "id", "reference": "en"}
    tokpipe.report(write(tmp_path / "a.jsonl", records), bytewise, tmp_path / "earlier", **parallel)
    drift = {"max_drift": {"gini": 0.01}, "compare_to": tmp_path / "earlier"}
    records[1]["lang"] = "fr"
    assert len(tokpipe.report(write(tmp_path / "b.jsonl", records), bytewise, **parallel, **drift)) == 2
    records[1]["text"] = "bbbb"
    with refused(4, "gini went from"):
        tokpipe.report(write(tmp_path / "c.jsonl", records), bytewise, **parallel, **drift)
