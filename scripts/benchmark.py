"""Run tokpipe and its peers in turn, each in a fresh process, and check that their results agree.

    python scripts/benchmark.py CORPUS --tokenizer GPT2_TOKENIZER_JSON

CORPUS is a folder of JSON Lines files, plain or compressed, with a `text` field. Needs the `bench` extra.
"""

import argparse
import hashlib
import json
import os
import platform
import statistics
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

from measuring import TOKPIPE, Measured, documents, inflated, measure, print_table

SECTIONS = ("batch", "train", "encode")


# What runs in the fresh processes. Each prints one line of JSON.


def encode_batch(who: str, corpus: str, tokenizer: str) -> dict:
    import numpy as np
    import pyarrow as pa

    texts = list(documents(Path(corpus)))
    if who == "gigatoken":
        import awkward
        import gigatoken

        given, peer = [text.encode() for text in texts], gigatoken.Tokenizer(tokenizer)
        peer.encode_batch([b"warm"], parallel=False)
        started = time.perf_counter()
        result = peer.encode_batch(given, parallel=False)
        seconds = time.perf_counter() - started
        ids, lengths = awkward.to_numpy(awkward.flatten(result)), awkward.to_numpy(awkward.num(result))
    else:
        import tokpipe

        given = pa.array(texts, pa.large_string()) if who == "arrow" else texts
        ours = tokpipe.Tokenizer.load(tokenizer)
        ours.encode_batch(["warm"])
        started = time.perf_counter()
        result = ours.encode_batch(given)
        seconds = time.perf_counter() - started
        ids, lengths = result.values.to_numpy(), np.diff(result.offsets.to_numpy())
    digest = hashlib.sha256(ids.astype("<u4").tobytes() + lengths.astype("<u8").tobytes()).hexdigest()
    return {"seconds": seconds, "digest": digest}


def train_gigabpe(text_file: str, size: str, threads: str) -> list:
    import gigabpe

    return gigabpe.train_bpe([text_file], int(size), pretokenizer="bytelevel", threads=int(threads))[1]


CHILDREN = {"encode_batch": encode_batch, "train_gigabpe": train_gigabpe}


def child(name: str, *arguments: object) -> Measured:
    return measure([sys.executable, __file__, "--child", name, *arguments])


# The comparisons.


def compare_batch(options: argparse.Namespace, work: Path, size: int) -> list[list[str]]:
    runs = {who: [] for who in ("gigatoken", "list", "arrow")}
    for _ in range(options.repeats):
        for who, results in runs.items():
            results.append(child("encode_batch", who, options.corpus, options.tokenizer).result)
    if len({result["digest"] for results in runs.values() for result in results}) != 1:
        sys.exit("The ids differ from gigatoken's.")
    speed = {who: size / 1e6 / statistics.median(run["seconds"] for run in results) for who, results in runs.items()}
    return [
        [
            f"`encode_batch`, one thread, {form}",
            f"{speed[who]:.0f} MB/s",
            f"gigatoken, {speed['gigatoken']:.0f} MB/s",
            f"{speed[who] / speed['gigatoken']:.2f}x",
        ]
        for who, form in (("list", "`list[str]`"), ("arrow", "Arrow"))
    ]


def compare_training(options: argparse.Namespace, work: Path, size: int) -> list[list[str]]:
    # gigabpe takes each line of a text file, with its line feed, as a document. Both get those documents, and both
    # read them uncompressed.
    with open(work / "lines.txt", "w", newline="") as plain, open(work / "lines.jsonl", "w") as records:
        for text in documents(options.corpus):
            plain.write(text + "\n")
            records.writelines(
                json.dumps({"text": line + "\n"}, ensure_ascii=False) + "\n" for line in text.split("\n")
            )
    command = [*TOKPIPE, "train", work / "lines.jsonl", "-o", work / "trained", "--classic", "--split", "gpt2"]
    command += ["--sample", "all", "--workers", options.workers, "--retrain", "--json", "--vocab-size"]
    measure([*command, 300])  # compiles the kernels
    ours, theirs = [], []
    for _ in range(options.repeats):
        theirs.append(child("train_gigabpe", work / "lines.txt", options.vocab_size, options.workers))
        # Its alphabet has only the bytes that occur, so the same number of merges takes a slightly larger size.
        ours.append(measure([*command, 256 + len(theirs[-1].result) + 1]))
        if json.loads((work / "trained/tokenizer.json").read_bytes())["model"]["merges"] != theirs[-1].result:
            sys.exit("The merges differ from gigabpe's.")
    seconds = [statistics.median(run.seconds for run in runs) for runs in (ours, theirs)]
    memory = [statistics.median(run.total_memory for run in runs) / 1e6 for runs in (ours, theirs)]
    return [
        [
            f"`train --classic`, {options.vocab_size:,} entries, whole process",
            f"{seconds[0]:.1f} s, {memory[0]:,.0f} MB",
            f"gigabpe, {seconds[1]:.1f} s, {memory[1]:,.0f} MB",
            f"{seconds[1] / seconds[0]:.2f}x",
        ]
    ]


def measure_encoding(options: argparse.Namespace, work: Path, size: int) -> list[list[str]]:
    command = [*TOKPIPE, "encode", options.corpus, "-t", options.tokenizer, "--workers", options.workers, "--json"]
    measure([*command, "-o", work / "warm"])
    rows = []
    for flags in (["--no-report"], []):
        runs = [measure([*command, *flags, "-o", work / f"shards-{len(flags)}-{k}"]) for k in range(options.repeats)]
        seconds, memory = statistics.median(run.seconds for run in runs), max(run.worker_memory for run in runs)
        density = runs[0].result["stored_bytes"] / runs[0].result["tokens"]
        figures = f"{seconds:.1f} s, {memory / 1e6:.0f} MB a worker, {density:.2f} bytes a token"
        rows.append([f"`{' '.join(['encode', *flags])}`, whole process", figures, "", ""])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", type=Path, required=True)
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=SECTIONS, action="append")
    options = parser.parse_args()
    size = sum(len(text.encode()) for text in documents(options.corpus))
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("tokpipe", "numba", "gigatoken", "gigabpe"))
    print(f"{size / 1e6:,.0f} MB of text; {os.cpu_count()} cores; Python {platform.python_version()}; {versions}\n")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "tokenizer.json").write_bytes(b"".join(inflated(options.tokenizer)))
        options.tokenizer = work / "tokenizer.json"
        for name, section in zip(SECTIONS, (compare_batch, compare_training, measure_encoding), strict=True):
            if name in (options.only or SECTIONS):
                rows += section(options, work, size)
    print_table(["Work", "tokpipe", "Peer", "Speed-up"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(CHILDREN[sys.argv[2]](*sys.argv[3:])))
    else:
        main()
