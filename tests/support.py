"""Data and helpers that the tests share."""

import functools
import io
import itertools
import json
import logging
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import strategies

import tokpipe
from tokpipe.errors import TryAgainError
from tokpipe.settings import Training
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.loading import Stored
from tokpipe.training.bpe.vocabulary import TokenizerBuilder

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "jobs" / "sample"
SPLITS = ("gpt2", "cl100k", "o200k")
COMMAND = [sys.executable, "-m", "tokpipe"]

HOSTILE = ["<script>document.title='run'</script>", "=1+1", "@x", "[red]a\x1b[2J", "$x^{$", '"><img src=x>', "a\u202eb"]

# What the split patterns tell apart: kinds of white space, apostrophes, cases, marks, digits and symbols.
ATOMS = [
    *"    \n\n\t\r\x0b\x0c\x1c\x85\xa0\u1680\u2003\u2028\u3000\u200b\0",
    *["\r\n", "'", "'", "'s", "'T", "'re", "'VE", "'ll", "'lL", "'d", "'m", "'ſ", "’", "/", "/"],
    *"aabeAABZéÉǅʰª中文かกหिं\u0301\u0301",
    *"0019٣½Ⅷ",
    *".,!-_(©…€😀\x7f・゛\u3099\u3040\U00011de0",
    "1234567",
    *["the", " the", "Hello", "HTTPServer", "ing", "<|endoftext|>", "हिन्दी", "ᄀ", "𝐀", "𝟏"],
]
awkward_text = strategies.lists(strategies.sampled_from(ATOMS), max_size=60).map("".join)


def awkward_texts(count, seed=0, longest=80):
    rng = random.Random(seed)
    alphabets = (rng.sample(ATOMS, rng.choice([3, 6, 12, len(ATOMS)])) for _ in range(count))
    return ["".join(rng.choices(alphabet, k=rng.randrange(longest))) for alphabet in alphabets]


def from_json(content):
    """A tokenizer from the content of a tokenizer.json, or from that as a dict."""
    return tokpipe.Tokenizer(Stored(content if isinstance(content, bytes) else json.dumps(content).encode()), "test")


def unchecked_ids(tokenizer, strings):
    """What the kernels make of Arrow strings, without the check for UTF-8 that `encode_batch` has."""
    encoded = engine_of(tokenizer).encode(strings, allow_special=False)
    return [encoded.ids[start:end].tolist() for start, end in itertools.pairwise(encoded.bounds)]


def write_learned(merges, split, special):
    """The tokenizer.json that training would write for some merges."""
    settings = Training(vocab_size=2_000_000, split=split, special=special)
    tokenizer = TokenizerBuilder(settings).build(merges, "test")
    return engine_of(tokenizer).definition.files[TOKENIZER_JSON]


def shared(name):
    """The path of some public test data. Without it, the test is skipped."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs the public test data, at ../shared/data/{name}")
    return path


@functools.cache
def published(name):
    return tokpipe.Tokenizer.load(shared(f"tokenizers/{name}.zst"))


@functools.cache
def from_hub(name):
    try:
        return tokpipe.Tokenizer.load(name)
    except TryAgainError:
        pytest.skip(f"needs the model {name}")


def model_folder(name, parent):
    """A published model's tokenizer files, uncompressed, in a new folder."""
    for path in shared(f"models/{name}").glob("*.zst"):
        write(parent / name / path.stem, inflate(path))
    return parent / name


@functools.cache
def petrov_texts():
    """Each language's FLORES sentences, joined as Petrov et al. joined them."""
    sentences = {}
    for part in ("dev", "devtest"):
        records = read_records(shared(f"parallel/flores200-{part}.jsonl.zst"))
        for lang, group in itertools.groupby(records, lambda record: record["lang"]):
            sentences.setdefault(lang, []).extend([*(record["text"] for record in group), ""])
    return {lang: " ".join(texts) for lang, texts in sentences.items()}


def inflate(path):
    with zstandard.open(path) as file:
        return file.read()


def read_lines(path):
    with io.BufferedReader(zstandard.open(path)) if path.suffix == ".zst" else open(path, "rb") as file:
        yield from file


def read_records(path):
    return map(json.loads, read_lines(path))


@functools.cache
def corpus_slice(step):
    """Every n-th document of the real corpus."""
    lines = (line for path in sorted(shared("corpus").iterdir()) for line in read_lines(path))
    return [json.loads(line) for line in itertools.islice(lines, 0, None, step)]


@functools.cache
def sample_records():
    return [record for path in sorted(SAMPLE.iterdir()) for record in read_records(path)]


def make_records(count, tag="d"):
    """Distinct documents in many languages."""
    sample = sample_records()
    return [
        {"id": f"{tag}{number}", "text": f"{tag}{number} {base['text']}", "lang": base["lang"]}
        for number, base in zip(range(count), itertools.cycle(sample))
    ]


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def write(path, content):
    """Write bytes, text or records."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(content if isinstance(content, bytes) else jsonl(content))
    return path


def write_job(path, corpus, output):
    return write(
        path,
        f"""
        corpus = {{ paths = "{corpus}", on_error = "skip" }}
        train = {{ output = "{output}/tokenizer", vocab_size = 600 }}
        encode = {{ output = "{output}/data", shard_size = "100KB" }}
        export = {{ output = "{output}/megatron", format = "megatron", shuffle = 1 }}
        """,
    )


def rows_of(dataset):
    return [row for path in sorted(dataset.glob("shards/*.parquet")) for row in pq.read_table(path).to_pylist()]


def rows(folder):
    """A dataset as a plain glob sees it, with the ids decoded."""
    tokenizer = tokpipe.Tokenizer.load(folder / "tokenizer")
    return [row | {"text": tokenizer.decode(row["input_ids"][:-1])} for row in rows_of(folder)]


def stored(folder):
    """A dataset's documents, in the form of the records that they came from."""
    return [{key: row[key] for key in ("id", "text", "lang")} for row in rows(folder)]


def manifest(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def contents(folder):
    """The bytes of every file below a folder, by its relative path."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def flip_a_bit(path, after=b""):
    content = bytearray(path.read_bytes())
    content[content.index(after) + len(after)] ^= 1
    path.write_bytes(content)


def json_paths(value, prefix=""):
    """The paths in a JSON document."""
    if isinstance(value, list):
        return {prefix} | {path for item in value for path in json_paths(item, prefix)}
    inside = value.items() if isinstance(value, dict) else ()
    return {prefix} | {path for key, item in inside for path in json_paths(item, f"{prefix}/{key}")}


def golden_jobs(parent):
    """The jobs of golden/several-corpora with their inputs, and none of their outputs, in a new folder."""
    golden = ROOT / "tests/golden"
    shutil.copytree(golden / "1/tokenizer", parent / "1/tokenizer")  # which one of them extends
    shutil.copytree(golden / "several-corpora/corpus", parent / "several/corpus")
    return [Path(shutil.copy(job, parent / "several")) for job in sorted(golden.glob("several-corpora/*.toml"))]


def stamps(folder):
    """Each path's time and inode, which change whenever it is written."""
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in [folder, *folder.rglob("*")]}


def call(*command, **options):
    """Run any program, which must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def cli(*arguments, code=0, env=None, **options):
    """Run a tokpipe command, which must exit with `code` and without a traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=600,
        **options,
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_kernel_tests(variables):
    """Run the tests of what the kernels compute again, in a process with more environment variables."""
    tests = ROOT / "tests"
    folders = [tests / "kernels" / name for name in ("bpe_encode", "bpe_train", "count", "pack", "pretokenize", "text")]
    folders += [tests / "kernels" / name for name in ("word_encode", "word_train")]
    files = [
        tests / "kernels/test_calling_kernels.py",
        tests / "corpus/test_reader_fuzz.py",
        tests / "tokenizer/test_tokenizer_features.py",
    ]
    call(sys.executable, "-m", "pytest", "-q", "-x", *folders, *files, env=os.environ | variables)


def warned(caplog):
    """Return the warnings since the last call, without the notices."""
    records = [record for record in caplog.records if record.levelno == logging.WARNING]
    caplog.clear()
    return [record.getMessage() for record in records if not hasattr(record, "notice")]


def refused(code, *fragments):
    """As pytest.raises, for an error with this exit code whose message holds all the fragments."""
    return pytest.raises(
        tokpipe.TokpipeError,
        check=lambda error: error.exit_code == code and all(fragment in str(error) for fragment in fragments),
    )
