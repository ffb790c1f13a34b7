"""The sections of benchmark.py. Each runs its contenders, checks that they agree, and yields rows of the table."""

import json
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash
from measuring import MB, TOKPIPE, Measured, measure, ten_times
from workbench import Contender, Runs, Workbench, run_contender, write_arrow

import tokpipe
from tokpipe.dataset.shard_writer import ROW_GROUP_TOKENS
from tokpipe.tokenizer.pretokenize import splits

MAIN_SUBSET = "a sixth"  # on which encode_batch is timed under every tokenizer
BATCH_PEERS = ("gigatoken", "gigatoken on Arrow", "fastokens", "tokenizers 1.0", "tokie")
INEXACT_PEER = "tokie"  # which counts only where it gives the ids of all the others
TRAINING_SPLITS = {"gigabpe": "gpt2", "rustbpe": "cl100k"}  # by peer
VOCAB_SIZES = (32768, 131072)
LEAST_SHARED_WITH_RUSTBPE = 0.98
FEW_LABELS = 20
MANY_LABELS = 2000
# What tokpipe is compared with, other than peers.
FLOOR = "the floor"
CLASSIC = "`--classic`"
ONE_WORKER = "one worker"
ONE_THREAD = "one thread"


class Row(NamedTuple):
    """A line of the table. `ratio` is tokpipe's speed over the peer's."""

    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: float | None = None

    def cells(self) -> list[str]:
        if not self.peer:
            return [self.work, self.ours, self.theirs, ""]
        return [self.work, self.ours, f"{self.peer}: {self.theirs}", f"{self.ratio:.2f}x"]


def time_row(work: str, our_seconds: float, peer: str, their_seconds: float) -> Row:
    return Row(work, f"{our_seconds:.1f} s", peer, f"{their_seconds:.1f} s", ratio=their_seconds / our_seconds)


def seconds(runs: Runs) -> float:
    """Return the median time of the whole process."""
    return statistics.median(run.seconds for run in runs)


def inner_seconds(runs: Runs, key: str = "seconds") -> float:
    """Return the median of the times that a contender took of itself."""
    return statistics.median(run.result[key] for run in runs)


def time_and_memory(runs: Runs) -> str:
    memory = statistics.median(run.total_memory for run in runs)
    return f"{seconds(runs):.1f} s, {memory / MB:,.0f} MB"


def check_agreement(runs: dict[str, Runs], key: str) -> None:
    """Exit unless every run of every contender printed the same value under a key."""
    found = {who: {str(run.result[key]) for run in own_runs} for who, own_runs in runs.items()}
    if len(set.union(*found.values())) != 1:
        sys.exit(f"The results differ: {found}")


def compare_batches(bench: Workbench) -> Iterator[Row]:
    """Compare encode_batch on one thread with the fastest peer."""
    for subset, size in bench.subset_bytes.items():
        tokenizers = {"GPT-2": bench.gpt2, "o200k": bench.o200k}
        if subset == MAIN_SUBSET:
            tokenizers |= bench.others
        if size:
            for name, tokenizer in tokenizers.items():
                yield from _compare_batch(bench, subset, name, tokenizer)


def _compare_batch(bench: Workbench, subset: str, name: str, tokenizer: Path) -> Iterator[Row]:
    forms = ["list", "Arrow"] if subset == "all" else ["list"]  # in which tokpipe is given the texts
    contenders = {
        who: partial(run_contender, "encode_batch", who, bench.subset_file(subset), tokenizer)
        for who in (*forms, *BATCH_PEERS)
    }
    runs = bench.in_turn(contenders, slow=("tokenizers 1.0", "tokie"))
    speeds = {who: bench.subset_bytes[subset] / MB / inner_seconds(own_runs) for who, own_runs in runs.items()}
    print(subset, name, {who: round(speed) for who, speed in speeds.items()}, file=sys.stderr)
    if INEXACT_PEER in runs and runs[INEXACT_PEER][0].result["digest"] != runs["list"][0].result["digest"]:
        print(f"{INEXACT_PEER} gives other ids, and is left out.", file=sys.stderr)
        del runs[INEXACT_PEER]
    check_agreement(runs, "digest")

    peers = [who for who in BATCH_PEERS if who in runs]
    best = max(peers, key=speeds.get)
    for form in forms:
        work = f"`encode_batch`, {name}, {subset}" + (", from Arrow" if form == "Arrow" else "")
        yield Row(work, f"{speeds[form]:.0f} MB/s", best, f"{speeds[best]:.0f} MB/s", speeds[form] / speeds[best])
    if subset == MAIN_SUBSET:
        loading = {who: f"{inner_seconds(own_runs, 'load'):.2f} s" for who, own_runs in runs.items()}
        of_peers = ", ".join(f"{who} {loading[who]}" for who in peers if who != "gigatoken on Arrow")
        yield Row(f"Loading {name}", loading["list"], theirs=of_peers)


def compare_shards(bench: Workbench) -> Iterator[Row]:
    """Compare whole runs from files to shards, and time the stages of ours."""
    corpus = bench.options.corpus
    output_and_workers = (bench.output, bench.options.workers)
    contenders = {
        "tokpipe": partial(bench.encode, corpus, "--no-report", "--allow-special"),
        "gigatoken + pyarrow": partial(run_contender, "files_gigatoken", corpus, bench.gpt2, *output_and_workers),
        "datatrove": partial(run_contender, "files_datatrove", corpus, bench.gpt2, *output_and_workers),
        FLOOR: partial(run_contender, "files_floor", corpus, _write_ready_ids(bench), *output_and_workers),
    }
    with_digests = {who: partial(_run_with_digest, bench, contender) for who, contender in contenders.items()}
    runs = bench.in_turn(with_digests, slow=("datatrove",))
    check_agreement(runs, "digest")
    ours = runs.pop("tokpipe")
    for who, theirs in runs.items():
        yield time_row("`encode --no-report`", seconds(ours), who, seconds(theirs))
    yield Row("Memory of an encoding worker", f"{max(run.worker_memory for run in ours) / MB:.0f} MB")
    summary = ours[0].result
    yield Row("Shards", f"{summary['stored_bytes'] / summary['tokens']:.2f} bytes a token")

    profiles = bench.repeat(partial(run_contender, "encode_stages", corpus, bench.gpt2, bench.output))
    for stage in profiles[0].result:
        yield Row(f"Stage: {stage}", f"{statistics.median(run.result[stage] for run in profiles):.2f} s")


def _write_ready_ids(bench: Workbench) -> Path:
    """Write each file's ids in batches of a row group's size, for the floor to take, and return their folder."""
    tokenizer = tokpipe.Tokenizer.load(bench.gpt2)
    folder = bench.folder / "ids"
    folder.mkdir()
    for path, records in bench.records_by_file.items():
        lists = tokenizer.encode_batch([record["text"] + "<|endoftext|>" for record in records], allow_special=True)
        write_arrow(folder / path.name, lists, batch_rows=1 + ROW_GROUP_TOKENS * len(lists) // len(lists.values))
    return folder


def _run_with_digest(bench: Workbench, contender: Contender) -> Measured:
    """Run a contender, and add to its result a digest of the ids that it wrote, in order and without the EOS."""
    run = contender()
    eos_id = tokpipe.Tokenizer.load(bench.gpt2).eos_id
    digest = xxhash.xxh3_64()
    for path in sorted([*bench.output.rglob("*.parquet"), *bench.output.glob("*.ds")]):
        if path.suffix == ".ds":
            ids = np.fromfile(path, "<u2")
        else:
            ids = pc.list_flatten(pq.read_table(path)["input_ids"]).to_numpy()
        digest.update(ids[ids != eos_id])
    run.result["digest"] = digest.hexdigest()
    return run


def compare_training(bench: Workbench) -> Iterator[Row]:
    """Compare `train --classic` with other trainers of the same algorithm, and with the default."""
    # The peers take each line of a text file, with its line feed, as a document. All read those, uncompressed.
    as_text = bench.folder / "lines.txt"
    as_json = bench.folder / "lines.jsonl"
    _write_lines(bench.texts.to_pylist(), as_text, as_json)
    unused_bytes = 256 - len(set(as_text.read_bytes()))  # which gigabpe gives no entry
    trained = bench.folder / "trained"
    workers = bench.options.workers

    def train_ours(split: str, size: int) -> Measured:
        command = [*TOKPIPE, "train", as_json, "-o", trained, "--classic", "--json", "--retrain", "--sample", "all"]
        return measure([*command, "--split", split, "--workers", workers, "--vocab-size", size + 1])  # with the EOS

    def train_peer(peer: str, split: str, size: int) -> Measured:
        if peer == "gigabpe":
            return run_contender("train_gigabpe", as_text, size - unused_bytes, workers)
        return run_contender("train_rustbpe", as_text, size, workers, splits.spell(splits.NAMED[split]))

    train_ours("gpt2", 300)  # warms the file cache
    for peer, split in TRAINING_SPLITS.items():
        for size in bench.options.vocab_size or VOCAB_SIZES:
            contenders = {peer: partial(train_peer, peer, split, size), "tokpipe": partial(train_ours, split, size)}
            runs = bench.in_turn(contenders, slow=("rustbpe",))
            if peer in runs:
                _check_merges(trained, peer, runs[peer][0].result)
                work = f"`train --classic`, {split}, {size:,}"
                ratio = seconds(runs[peer]) / seconds(runs["tokpipe"])
                yield Row(work, time_and_memory(runs["tokpipe"]), peer, time_and_memory(runs[peer]), ratio)
    yield from _compare_default_training(bench)


def _compare_default_training(bench: Workbench) -> Iterator[Row]:
    """Compare the default with --classic, on the corpus as it is: with its documents and their languages."""
    command = [*TOKPIPE, "train", bench.options.corpus, "-o", bench.output, "--workers", bench.options.workers]
    for size in bench.options.vocab_size or VOCAB_SIZES:
        default = [*command, "--vocab-size", size, "--json"]
        runs = bench.in_turn({"default": partial(measure, default), CLASSIC: partial(measure, [*default, "--classic"])})
        ours, classic = runs["default"], runs[CLASSIC]
        ratio = seconds(classic) / seconds(ours)
        yield Row(f"`train`, {size:,}", time_and_memory(ours), CLASSIC, time_and_memory(classic), ratio)


def _write_lines(texts: list[str], as_text: Path, as_json: Path) -> None:
    """Write texts to a plain file, and that file's lines to a JSON Lines file."""
    with open(as_text, "w", newline="", encoding="utf-8") as file:
        file.writelines(text + "\n" for text in texts)
    with open(as_text, newline="\n", encoding="utf-8") as lines, open(as_json, "wb") as file:
        file.writelines(json.dumps({"text": line}, ensure_ascii=False).encode() + b"\n" for line in lines)


def _check_merges(trained: Path, peer: str, theirs: list) -> None:
    """Exit unless our tokenizer has gigabpe's merges, or nearly all of rustbpe's tokens."""
    if peer == "gigabpe":
        is_same = json.loads((trained / "tokenizer.json").read_bytes())["model"]["merges"] == theirs
    else:  # it numbers the bytes otherwise, and so breaks ties otherwise
        tokenizer = tokpipe.Tokenizer.load(trained)
        ours = {tokenizer.token_bytes(k).hex() for k in range(len(theirs))}
        shared = len(ours.intersection(theirs)) / len(theirs)
        print(f"{shared:.2%} of the tokens are rustbpe's too", file=sys.stderr)
        is_same = shared > LEAST_SHARED_WITH_RUSTBPE
    if not is_same:
        sys.exit(f"The merges differ from {peer}'s.")


def compare_workers(bench: Workbench) -> Iterator[Row]:
    """Compare several workers or threads with one, encoding with its report and without, and many labels."""
    corpus = ten_times(bench.options.corpus, bench.folder / "ten")
    runs = bench.in_turn(
        {
            "one": partial(bench.encode, corpus, "--no-report", "--workers", 1),
            "many": partial(bench.encode, corpus, "--no-report"),
            "report": partial(bench.encode, corpus),
        }
    )
    check_agreement(runs, "tokens")
    yield time_row("`encode --no-report`, ten times", seconds(runs["many"]), ONE_WORKER, seconds(runs["one"]))
    yield _extra_time_row("`encode` with its report, ten times", runs["report"], runs["many"])

    once = partial(bench.encode, bench.options.corpus)
    runs = bench.in_turn({"without": partial(once, "--no-report"), "report": once})
    yield _extra_time_row("`encode` with its report", runs["report"], runs["without"])
    yield from _compare_labels(bench)

    merge_loop = partial(run_contender, "merge_loop", bench.subset_file("all"), bench.gpt2, 32768)
    runs = bench.in_turn({"one": partial(merge_loop, 1), "many": partial(merge_loop, bench.options.workers)})
    check_agreement(runs, "digest")
    yield time_row("The merge loop, 32,768", inner_seconds(runs["many"]), ONE_THREAD, inner_seconds(runs["one"]))


def _extra_time_row(work: str, runs: Runs, base: Runs) -> Row:
    return Row(work, f"{seconds(runs):.1f} s, {seconds(runs) / seconds(base) - 1:+.0%}")


def _compare_labels(bench: Workbench) -> Iterator[Row]:
    """Compare encoding the corpus under o200k with many labels and with few. Its documents take the labels in turn."""
    contenders = {}
    for count in (FEW_LABELS, MANY_LABELS):
        path = bench.folder / f"{count}-labels.jsonl"
        with open(path, "w", encoding="utf-8") as file:
            for number, text in enumerate(bench.texts.to_pylist()):
                print(json.dumps({"text": text, "lang": f"l{number % count}"}, ensure_ascii=False), file=file)
        contenders[count] = partial(bench.encode, path, "--no-report", "--eos", "none", tokenizer=bench.o200k)
    runs = bench.in_turn(contenders)
    check_agreement(runs, "tokens")
    many = runs[MANY_LABELS]
    yield _extra_time_row(f"`encode --no-report`, {MANY_LABELS:,} labels against {FEW_LABELS}", many, runs[FEW_LABELS])
    memory = max(run.worker_memory for run in many)
    yield Row(f"Memory of an encoding worker, {MANY_LABELS:,} labels", f"{memory / MB:.0f} MB")


def time_short_runs(bench: Workbench) -> Iterator[Row]:
    """Time `show`, and a report on parallel text."""
    options = bench.options
    for kind, tokenizer in (("rank file", options.o200k), ("tokenizer.json", bench.o200k)):
        show = partial(measure, [*TOKPIPE, "show", "-t", tokenizer, "--json", "The river rose."])
        show()
        yield Row(f"`show`, o200k, {kind}", f"{seconds(bench.repeat(show)):.2f} s")

    if options.flores:
        command = [*TOKPIPE, "report", options.flores, "-o", bench.output, "--align", "id", "--reference", "en"]
        for tokenizer in options.audit:
            command += ["-t", tokenizer]
        reports = bench.repeat(partial(measure, [*command, "--json"]))
        work = f"`report`, {reports[0].result['languages']} languages, {len(options.audit)} tokenizers"
        yield Row(work, f"{seconds(reports):.0f} s")


SECTIONS = {
    "batch": compare_batches,
    "shards": compare_shards,
    "train": compare_training,
    "workers": compare_workers,
    "start": time_short_runs,
}
