"""The command line, as a user sees it."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest
from support import COMMAND, SAMPLE, cli, jsonl, make_records, shared, write

from tokpipe.cli import main

NOT_FOR_SHOW = {"numba", "numpy.ma", "pyarrow", "polars", "rich.console", "multiprocess", "icu4py", "jinja2", "tomllib"}
NOT_FOR_HELP = NOT_FOR_SHOW | {"llvmlite", "numpy", "rich", "zstandard", "tokpipe.storage"}


def on_a_terminal(*arguments, columns=100):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": str(columns)}
    environment.pop("NO_COLOR", None)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while data := os.read(ours, 1 << 16):
                screen += data
    os.close(ours)
    assert process.returncode == 0, screen
    return screen.decode()


def output_and_imports(*arguments):
    done = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)], ids=str)
def test_help_loads_nothing_heavy(command):
    output, loaded = output_and_imports(*command, "--help")
    assert "Usage:" in output and "click" in loaded
    assert not loaded & NOT_FOR_HELP


def test_show_loads_only_what_it_needs():
    output, loaded = output_and_imports("show", "-t", shared("tokenizers/gpt2.tokenizer.json.zst"), "The river rose.")
    assert output.splitlines()[1].split() == ["464", "7850", "8278", "13"]
    assert "llvmlite" in loaded
    assert not loaded & NOT_FOR_SHOW
    assert not loaded & {"tokpipe.tokenizer.models.words", "tokpipe.tokenizer.patterns.automata"}


def test_the_commands_in_turn(tmp_path):
    trained = cli("train", SAMPLE, "-o", tmp_path / "t", "--vocab-size", 500, "--special", "<s>", "--special", "</s>")
    assert trained.stdout == "" and re.search(r"Learning merges: 242 merges in .*/s", trained.stderr)
    assert "\x1b" not in trained.stderr and "\r" not in trained.stderr

    encoded = cli("encode", SAMPLE, "-t", tmp_path / "t", "-o", tmp_path / "d", "--json", "--log-format", "json")
    summary = json.loads(encoded.stdout)
    assert encoded.stdout.count("\n") == 1 and (summary["documents"], summary["dtype"]) == (60, "uint16")
    assert any(json.loads(line).get("stage") == "Encoding" for line in encoded.stderr.splitlines())

    assert f"{summary['tokens']:,} as uint16, with BOS none and EOS 499" in cli("info", tmp_path / "d").stdout
    assert len(json.loads(cli("info", tmp_path / "d", "--json").stdout)["languages"]) == 15

    reported = cli("report", SAMPLE, "-t", tmp_path / "t", "-o", tmp_path / "r", "--quiet")
    assert reported.stderr == "" and re.search(rf"^All +60 .* {summary['tokens'] - 60:,} ", reported.stdout, re.M)
    assert (tmp_path / "r/report.csv").read_bytes() == (tmp_path / "d/report/report.csv").read_bytes()


def test_a_terminal_gets_bars_and_a_table_that_fits(small_folder, tmp_path):
    corpus = write(tmp_path / "a.jsonl", make_records(60_000))
    screen = on_a_terminal("encode", corpus, "-t", small_folder, "-o", tmp_path / "d", columns=80)
    plain = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", screen)
    assert re.search(r"━.* \d+%, [\d.]+ [KM]B/s, \d:\d\d:\d\d left", plain)
    table = plain[plain.index("Tokenizer small") :]
    assert "Fertility" in table and "…" not in table and max(map(len, table.splitlines())) <= 80


def test_show(small, small_folder):
    text = "the river\n𝄞\x1b[1m"
    tokens, ids, count = cli("show", "-t", small_folder, text, env={"COLUMNS": "200"}).stdout.splitlines()
    assert "".join(tokens.split()) == "the·river↵<0xF0><0x9D><0x84><0x9E><0x1B>[1m"
    assert list(map(int, ids.split())) == small.encode(text) and count == f"{len(small.encode(text))} tokens"
    assert json.loads(cli("show", "-t", small_folder, "-", "--json", input=text).stdout)["ids"] == small.encode(text)
    assert len(set(re.findall(r"\x1b\[30;48;5;\d+m", on_a_terminal("show", "-t", small_folder, text)))) > 3


@pytest.mark.parametrize("verb", ["train", "encode", "report"])
def test_bad_input_names_file_and_line_and_leaves_nothing_finished(verb, small_folder, tmp_path):
    corpus = write(tmp_path / "bad.jsonl", jsonl(make_records(2)) + b'\n{"text": "cut\n')
    flags = ["--vocab-size", 300] if verb == "train" else ["-t", small_folder]
    assert "bad.jsonl, line 4: it is not valid JSON" in cli(verb, corpus, "-o", tmp_path / "o", *flags, code=3).stderr
    assert os.listdir(tmp_path / "o") == [".tokpipe"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing", "-o", "t", "--vocab-size", 300], "Nothing exists at missing"),
        (["train", SAMPLE, "-o", "t"], "--vocab-size"),
        (["train", "-o", "t", "--vocab-size", 300], "No input"),
        (["train", SAMPLE, "-o", SAMPLE / "code.jsonl", "--vocab-size", 300], "Not a directory"),
        (["encode", SAMPLE, "-t", "missing", "-o", "d"], "no tokenizer at missing"),
        (["report", SAMPLE], "-t"),
        (["info", "."], "not a finished dataset"),
        (["run", "missing.toml"], "does not exist"),
    ],
)
def test_wrong_usage_exits_2(arguments, message, tmp_path):
    assert message in cli(*arguments, code=2, cwd=tmp_path).stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(("redirection", "code"), [(">&-", 0), ("2>&-", 0), ("<&-", 0), (">/dev/full", 75)])
def test_a_closed_or_full_stream_is_no_bug(redirection, code, small_folder):
    command = ["sh", "-c", f'"$@" {redirection}', "-", *COMMAND, "show", "-t", small_folder, "-"]
    done = subprocess.run(command, input="a", capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr


def test_a_wrong_flag_has_a_summary_line_too():
    assert json.loads(cli("encode", "--json", "--nope", code=2).stdout)["exit_code"] == 2
