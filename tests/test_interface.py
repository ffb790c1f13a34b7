"""What programs may rely on is kept for good. `python tests/test_interface.py` adds what is new to the record."""

import dataclasses
import functools
import inspect
import json
import re
import shutil
import tempfile
from pathlib import Path

import click
from support import cli, golden_jobs, json_paths

import tokpipe
from tokpipe import job
from tokpipe.cli import main
from tokpipe.settings import Resources
from tokpipe.settings.auditing import METRICS
from tokpipe.settings.keeping import KEPT_TYPES
from tokpipe.settings.kinds import SPLITS

GOLDEN = Path(__file__).parent / "golden"
RECORD = GOLDEN / "interface.txt"
PROTOCOLS = ("__len__", "__getitem__", "__iter__", "__fspath__")
REPEATS = re.compile("/languages/(?!en)|/stories|/groups/b")  # which have the keys of another of their kind


def parameters(name, function):
    yield name
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name != "self":
            default = "" if one.default is one.empty else f"={one.default!r}"
            yield f"{name}({one.name}{default}) {'by name' if one.kind is one.KEYWORD_ONLY else f'at {place}'}"


def members(instance):
    for name in dir(instance):
        if not name.startswith("_") or name in PROTOCOLS:
            value, full = getattr(instance, name), f"{type(instance).__name__}.{name}"
            yield from parameters(full, value) if inspect.ismethod(value) else [full]


def flags(name, command):
    yield f"tokpipe {name}"
    for one in command.params:
        if isinstance(one, click.Argument):
            yield f"tokpipe {name} {one.human_readable_name}"
            continue
        values = [""] if one.is_flag else getattr(one.type, "choices", None) or (one.metavar or "VALUE").split("|")
        notes = " repeatable" * one.multiple + " required" * one.required
        yield from (
            f"tokpipe {name} {flag} {value}".strip() + notes
            for flag in one.opts + one.secondary_opts
            for value in values
        )


@functools.cache
def summaries():
    """The keys that each command prints with --json, which its function returns too."""
    commands = ["run job.toml", "run job.toml --dry-run", "report dataset", "trace dataset --offset 0", "info dataset"]
    commands += ["trace megatron --offset 0", "verify dataset", "gc dataset", "merges tokenizer"]
    commands += ["count corpus -t tokenizer --on-error skip --sample 1KB"]
    commands += ["show -t tokenizer the --steps", "convert tokenizer -o a.tiktoken --format tiktoken"]
    commands += ["show -t tokenizer -t chat/tokenizer the --steps", "vocab tokenizer --search the"]
    commands += ["vocab tokenizer --against chat/tokenizer --corpus dataset -o entries"]
    commands += ["run chat/job.toml", "info chat/dataset", "trace chat/packed --offset 0"]
    commands += ['show -t chat/tokenizer --prompt-field q --completion-field a {"q":"Hi","a":"Hello"}']
    commands += ["run several/job.toml", "run several/wordpiece.toml", "run several/extended.toml"]
    commands += ["info several/first", "verify several/first"]
    # These two leave fewer documents than there were.
    commands += ["encode several/corpus/stories.jsonl -t tokenizer -o dataset --overwrite --no-report"]
    commands += ["export dataset -o megatron --format megatron"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(GOLDEN / "1/corpus", f"{folder}/corpus")
        shutil.copy(GOLDEN / "1/job.toml", folder)
        shutil.copytree(GOLDEN / "3", f"{folder}/chat")
        golden_jobs(Path(folder))
        printed = {command: json.loads(cli(*command.split(), "--json", cwd=folder).stdout) for command in commands}
    paths = ((command, path) for command, summary in printed.items() for path in json_paths(summary))
    return {f"summary of {command}: {path}" for command, path in paths if not REPEATS.search(path)}


def interface():
    dataset = tokpipe.Dataset(GOLDEN / "1/dataset")
    found = {"tokpipe.__version__", *members(dataset), *members(dataset.tokenizer), *members(dataset.windows(8))}
    for name in set(tokpipe.__all__) - {"Tokenizer", "TokpipeError"}:
        found.update(parameters(f"tokpipe.{name}", getattr(tokpipe, name)))
    found.update(f"tokpipe.{name}" for name in tokpipe.__all__)
    found.update(f"exit code {kind.exit_code}" for kind in tokpipe.TokpipeError.__subclasses__())
    found.update(f"split {name}" for name in SPLITS)
    found.update(f"metric {name}" for name in METRICS)
    found.update(f"kept type {name}" for name in KEPT_TYPES)
    found.update(summaries())
    for name, command in main.commands.items():
        found.update(flags(name, command))
    for section, classes in (job.SECTIONS | {"export": job.EXPORT, "": (Resources,)}).items():
        found.update(
            f"job [{section}] {field.name}" + " required" * (field.default is dataclasses.MISSING)
            for cls in classes
            for field in dataclasses.fields(cls)
        )
    return found


def test_nothing_that_was_released_is_gone_or_changed():
    found = interface()
    given_once = {
        line.replace(" repeatable", "") for line in found
    }  # a flag may become repeatable, but not cease to be
    assert set(RECORD.read_text().splitlines()) - found - given_once == set()


def test_everything_public_is_on_record():
    assert interface() - set(RECORD.read_text().splitlines()) == set()


def test_a_corpus_keeps_the_methods_that_were_released():
    corpus = tokpipe.Corpus.pick({"paths": "a.jsonl", "lang": "de", "on_error": "skip"})
    corpus.check()
    assert corpus.recipe()["lang"] == "de"
    assert "on_error" in set(corpus.names()) - set(corpus.recipe())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted({*RECORD.read_text().splitlines(), *interface()})))
