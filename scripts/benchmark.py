"""Run tokpipe and its peers in turn, each in a fresh process, and check that their results agree.

    python scripts/benchmark.py CORPUS --gpt2 TOKENIZER --o200k TOKENIZER [--chart docs/benchmark.png]

CORPUS is a folder of .jsonl.zst files with `text` and `lang`. Needs the `bench` extra, and tokenizers 1.0 where
scripts/test puts it.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash
from measuring import TOKPIPE, Measured, corpus_files, inflated, measure, print_table, ten_times

import tokpipe
from tokpipe.dataset.shard import ROW_GROUP_TOKENS
from tokpipe.tokenizer.pretokenize import splits

PEERS = ("gigatoken", "gigatoken on Arrow", "fastokens", "tokenizers 1.0")
PARTS = {"all": None, "English": ["en"], "CJK": ["zh", "ja", "ko"]}
LIBRARIES = ("tokpipe", "numba", "pyarrow", "gigatoken", "fastokens", "gigabpe", "rustbpe", "datatrove", "tokenizers")
Runs = list[Measured]


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: float | None = None

    def cells(self) -> list[str]:
        other = ": ".join(filter(None, (self.peer, self.theirs)))
        return [self.work, self.ours, other, f"{self.ratio:.2f}x" if self.ratio else ""]


def child(name: str, *arguments: object) -> Measured:
    return measure([sys.executable, Path(__file__).with_name("contenders.py"), name, *arguments])


def seconds(runs: Runs) -> float:
    return statistics.median(run.seconds for run in runs)


def inner_seconds(runs: Runs) -> float:
    return statistics.median(run.result["seconds"] for run in runs)


def time_and_memory(runs: Runs) -> str:
    return f"{seconds(runs):.1f} s, {statistics.median(run.total_memory for run in runs) / 1e6:,.0f} MB"


def agree(runs: dict[str, Runs], key: str) -> None:
    found = {who: {str(run.result[key]) for run in own} for who, own in runs.items()}
    if len(set.union(*found.values())) != 1:
        sys.exit(f"The results differ: {found}")


def write_arrow(path: Path, column: pa.Array, rows: int = 0) -> None:
    with pa.ipc.new_file(path, pa.schema({"input_ids": column.type})) as file:
        for k in range(0, len(column), rows or len(column)):
            file.write(pa.record_batch({"input_ids": column[k : k + (rows or len(column))]}))


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work, self.out = options, work, work / "out"
        self.files = {path: [*map(json.loads, inflated(path))] for path in corpus_files(options.corpus)}
        records = [record for own in self.files.values() for record in own]
        texts, langs = (pa.array([record[key] for record in records], pa.large_string()) for key in ("text", "lang"))
        self.texts, self.sizes = texts, {}
        for part, wanted in PARTS.items():
            chosen = texts.filter(pc.is_in(langs, pa.array(wanted))) if wanted else texts
            if len(chosen):
                write_arrow(work / part, chosen)
            self.sizes[part] = pc.sum(pc.binary_length(chosen)).as_py() or 0
        self.gpt2, self.o200k = work / "gpt2/tokenizer.json", work / "o200k/tokenizer.json"
        for given, path in ((options.gpt2, self.gpt2), (options.o200k, self.o200k)):
            tokpipe.Tokenizer.load(given).save(path.parent)
        # fastokens refuses the gaps before o200k's special tokens, so nobody gets those.
        document = json.loads(self.o200k.read_bytes())
        for token in document["added_tokens"]:
            del document["model"]["vocab"][token["content"]]
        self.o200k.write_text(json.dumps(document | {"added_tokens": []}))
        (self.o200k.parent / "tokenizer_config.json").unlink()
        self.encode(options.corpus)  # compiles the kernels

    def in_turn(self, contenders: dict[str, Callable[[], Measured]], slow: tuple[str, ...] = ()) -> dict[str, Runs]:
        runs = {who: [] for who in contenders}
        for turn in range(self.options.repeats):
            order = list(contenders.items())
            for who, run in order[::-1] if turn % 2 else order:
                if who not in slow or turn < self.options.slow_repeats:
                    shutil.rmtree(self.out, ignore_errors=True)
                    self.out.mkdir()
                    os.sync()
                    runs[who].append(run())
        return runs

    def encode(self, corpus: Path, *flags: object) -> Measured:
        workers = ["--workers", self.options.workers]
        return measure([*TOKPIPE, "encode", corpus, "-t", self.gpt2, "-o", self.out, "--json", *workers, *flags])

    def batch(self) -> Iterator[Row]:
        for part in filter(self.sizes.get, PARTS):
            for name, tokenizer in (("GPT-2", self.gpt2), ("o200k", self.o200k)):
                given, everyone = (self.work / part, tokenizer), ("Arrow", "list", *PEERS)
                contenders = {who: lambda a=(who, *given): child("encode_batch", *a) for who in everyone}
                runs = {who: own for who, own in self.in_turn(contenders, slow=("tokenizers 1.0",)).items() if own}
                agree(runs, "digest")
                speed = {who: self.sizes[part] / 1e6 / inner_seconds(own) for who, own in runs.items()}
                print(part, name, {who: round(value) for who, value in speed.items()}, file=sys.stderr)
                best = max(speed.keys() & PEERS, key=speed.get)
                for form in everyone[:2]:
                    ours, theirs = f"{speed[form]:.0f} MB/s", f"{speed[best]:.0f} MB/s"
                    yield Row(f"`encode_batch`, {name}, {part}, {form}", ours, best, theirs, speed[form] / speed[best])

    def shards(self) -> Iterator[Row]:
        corpus, tokenizer, rest = (
            self.options.corpus,
            tokpipe.Tokenizer.load(self.gpt2),
            (self.out, self.options.workers),
        )
        (self.work / "ids").mkdir()
        for path, records in self.files.items():
            texts = [record["text"] + "<|endoftext|>" for record in records]
            lists = tokenizer.encode_batch(texts, allow_special=True)
            write_arrow(self.work / "ids" / path.name, lists, 1 + ROW_GROUP_TOKENS * len(lists) // len(lists.values))
        contenders = {
            "tokpipe": lambda: self.encode(corpus, "--no-report", "--allow-special"),
            "gigatoken + pyarrow": lambda: child("files_gigatoken", corpus, self.gpt2, *rest),
            "datatrove": lambda: child("files_datatrove", corpus, self.gpt2, *rest),
            "the floor": lambda: child("files_floor", corpus, self.work / "ids", *rest),
        }
        checked = {who: lambda run=run: self._with_digest(run()) for who, run in contenders.items()}
        runs = self.in_turn(checked, slow=("datatrove",))
        agree(runs, "digest")
        ours = runs.pop("tokpipe")
        for who, theirs in filter(lambda pair: pair[1], runs.items()):
            figures = f"{seconds(ours):.1f} s", who, f"{seconds(theirs):.1f} s", seconds(theirs) / seconds(ours)
            yield Row("`encode --no-report`", *figures)
        yield Row("Memory of an encoding worker", f"{max(run.worker_memory for run in ours) / 1e6:.0f} MB")
        yield Row("Shards", f"{ours[0].result['stored_bytes'] / ours[0].result['tokens']:.2f} bytes a token")
        stages = self.in_turn({"": lambda: child("encode_stages", corpus, self.gpt2, self.out)})[""]
        for name in stages[0].result:
            yield Row(f"Stage: {name}", f"{statistics.median(run.result[name] for run in stages):.2f} s")

    def _with_digest(self, run: Measured) -> Measured:
        """Of the ids that it wrote, in order, without the EOS."""
        digest, eos = xxhash.xxh3_64(), tokpipe.Tokenizer.load(self.gpt2).eos_id
        for path in sorted([*self.out.rglob("*.parquet"), *self.out.glob("*.ds")]):
            is_raw = path.suffix == ".ds"
            ids = np.fromfile(path, "<u2") if is_raw else pc.list_flatten(pq.read_table(path)["input_ids"]).to_numpy()
            digest.update(ids[ids != eos])
        return run._replace(result=run.result | {"digest": digest.hexdigest()})

    def train(self) -> Iterator[Row]:
        # The peers take each line of a text file, with its line feed, as a document. All read those, uncompressed.
        lines, workers = self.work / "lines.txt", self.options.workers
        with open(lines, "w", newline="", encoding="utf-8") as file:
            file.writelines(text + "\n" for text in self.texts.to_pylist())
        with open(lines, newline="\n", encoding="utf-8") as file, open(self.work / "lines.jsonl", "wb") as records:
            records.writelines(json.dumps({"text": line}, ensure_ascii=False).encode() + b"\n" for line in file)
        unused_bytes = 256 - len(set(lines.read_bytes()))  # which gigabpe gives no entry

        def ours(split: str, size: int) -> Measured:
            command = [*TOKPIPE, "train", self.work / "lines.jsonl", "-o", self.work / "trained", "--classic", "--json"]
            flags = ["--split", split, "--sample", "all", "--workers", workers, "--retrain", "--vocab-size", size + 1]
            return measure([*command, *flags])

        ours("gpt2", 300)
        for peer, split in (("gigabpe", "gpt2"), ("rustbpe", "cl100k")):
            for size in self.options.vocab_size or (32768, 131072):
                given = (
                    (size - unused_bytes, workers)
                    if peer == "gigabpe"
                    else (size, workers, splits.spell(splits.NAMED[split]))
                )
                contenders = {
                    peer: lambda a=(f"train_{peer}", lines, *given): child(*a),
                    "tokpipe": lambda a=(split, size): ours(*a),
                }
                runs = self.in_turn(contenders, slow=("rustbpe",))
                if runs[peer]:
                    self._check_merges(peer, runs[peer][0].result)
                    figures = time_and_memory(runs["tokpipe"]), peer, time_and_memory(runs[peer])
                    ratio = seconds(runs[peer]) / seconds(runs["tokpipe"])
                    yield Row(f"`train --classic`, {split}, {size:,}", *figures, ratio)

    def _check_merges(self, peer: str, theirs: list) -> None:
        if peer == "gigabpe":
            same = json.loads((self.work / "trained/tokenizer.json").read_bytes())["model"]["merges"] == theirs
        else:  # it numbers the bytes otherwise, and so breaks ties otherwise
            ours = tokpipe.Tokenizer.load(self.work / "trained")
            shared = len({ours.token_bytes(k).hex() for k in range(len(theirs))}.intersection(theirs)) / len(theirs)
            print(f"{shared:.2%} of the tokens are rustbpe's too", file=sys.stderr)
            same = shared > 0.98
        if not same:
            sys.exit(f"The merges differ from {peer}'s.")

    def workers(self) -> Iterator[Row]:
        corpus, many = ten_times(self.options.corpus, self.work / "ten"), self.options.workers
        runs = self.in_turn(
            {
                "one": lambda: self.encode(corpus, "--no-report", "--workers", 1),
                "many": lambda: self.encode(corpus, "--no-report"),
                "report": lambda: self.encode(corpus),
            }
        )
        agree(runs, "tokens")
        one, fast, report = map(seconds, runs.values())
        yield Row("`encode --no-report`, ten times", f"{fast:.1f} s", "one worker", f"{one:.1f} s", one / fast)
        yield Row("`encode` with its report, ten times", f"{report:.1f} s, {report / fast - 1:+.0%}")
        given = self.work / "all", self.gpt2, 32768
        runs = self.in_turn({count: lambda count=count: child("merge_loop", *given, count) for count in (1, many)})
        agree(runs, "digest")
        one, fast = inner_seconds(runs[1]), inner_seconds(runs[many])
        yield Row("The merge loop, 32,768", f"{fast:.1f} s", "one thread", f"{one:.1f} s", one / fast)

    def start(self) -> Iterator[Row]:
        for kind, tokenizer in (("rank file", self.options.o200k), ("tokenizer.json", self.o200k)):
            command = [*TOKPIPE, "show", "-t", tokenizer, "--json", "The river rose."]
            measure(command)
            runs = self.in_turn({"": lambda command=command: measure(command)})[""]
            yield Row(f"`show`, o200k, {kind}", f"{seconds(runs):.2f} s")

        if self.options.flores:
            command = [*TOKPIPE, "report", self.options.flores, "-o", self.out, "--align", "id", "--reference", "en"]
            command += ["--json", *(part for path in self.options.audit for part in ("-t", path))]
            runs = self.in_turn({"": lambda: measure(command)})[""]
            work = f"`report`, {runs[0].result['languages']} languages, {len(self.options.audit)} tokenizers"
            yield Row(work, f"{seconds(runs):.0f} s")

        def quickstart(cache: Path) -> Measured:
            shutil.copytree(Path(__file__).parent.parent / "jobs", self.out / "jobs")
            job = self.out / "jobs/quickstart.toml"
            return measure(["env", f"TOKPIPE_CACHE_DIR={cache}", *TOKPIPE, "run", job, "--json"])

        quickstart(kept := self.work / "cache")
        runs = self.in_turn({"first": lambda: quickstart(self.out / "cache"), "later": lambda: quickstart(kept)})
        yield Row("Compiling in a first `run`", f"{seconds(runs['first']) - seconds(runs['later']):.0f} s")


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in rows if row.ratio and not row.peer.startswith(("one ", "the "))][::-1]
    figure = Figure((8, 0.9 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.work.replace('`', '')} / {row.peer}" for row in rows]
    colours = ["#2f6fb2" if row.ratio >= 1 else "#b8495c" for row in rows]
    bars = axes.barh(labels, [row.ratio - 1 for row in rows], left=1, color=colours)
    axes.bar_label(bars, [f"{row.ratio:.2f}x" for row in rows], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.5, 1.8 * max(row.ratio for row in rows)), xlabel="tokpipe's speed over the peer's")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(labelsize=8)
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


SECTIONS = ("batch", "shards", "train", "workers", "start")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--gpt2", type=Path, required=True)
    parser.add_argument("--o200k", type=Path, required=True)
    parser.add_argument("--flores", type=Path, help="parallel text, to time an audit under each --audit tokenizer")
    parser.add_argument("--audit", type=Path, nargs="+", default=[])
    parser.add_argument("--vocab-size", type=int, action="append")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--slow-repeats", type=int, default=3, help="of datatrove, rustbpe and tokenizers")
    parser.add_argument("--only", choices=SECTIONS, action="append")
    parser.add_argument("--chart", type=Path)
    arguments, found = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        cpu = os.environ.get("NUMBA_CPU_NAME") or llvmlite.binding.get_host_cpu_name()
        print(", ".join(f"{part} {size / 1e6:,.0f} MB" for part, size in bench.sizes.items()), end="; ")
        print(f"{os.cpu_count()} cores, compiled for {cpu}; Python {platform.python_version()}", end="; ")
        print(", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES), end="\n\n")
        print_table(["Work", "tokpipe", "Against", "Ratio"], [])
        for section in arguments.only or SECTIONS:
            for row in getattr(bench, section)():
                found.append(row)
                print("| " + " | ".join(row.cells()) + " |", flush=True)
    if arguments.chart:
        draw(found, arguments.chart)
