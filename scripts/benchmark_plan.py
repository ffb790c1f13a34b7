"""Plan 1,000,000 files of 100 TB in all from a synthetic listing, and measure what each unit costs the driver.

    python scripts/benchmark_plan.py [--ray]

The listing takes the place of a bucket's answer; all after that is what `tokpipe encode` does. --ray also measures a
task's round trip on a local Ray.
"""

import argparse
import contextlib
import json
import random
import resource
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from measuring import measure, print_table

from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import list_corpus
from tokpipe.dataset.journal import Journal, Receipts
from tokpipe.dataset.manifest import Manifest, Shard
from tokpipe.encoding.resume import make_plan
from tokpipe.settings import Corpus, Encoding, Resources
from tokpipe.storage.locations import Url
from tokpipe.storage.output import Output
from tokpipe.storage.stores import Status
from tokpipe.workers.executor import map_tasks

FILES, TOTAL, UNITS = 1_000_000, 10**14, 20_000
RECIPE = {"shard_size": Encoding().shard_size}


def plan(suffix: str, files: int, journal: Journal) -> Manifest:
    def listed(*_: object, **__: object) -> dict[str, Status]:
        rng, mean = random.Random(0), TOTAL // FILES
        sizes = (
            mean + sign * spread for _ in range(files // 2) for spread in [rng.randrange(mean // 2)] for sign in (1, -1)
        )
        return {f"crawl-{k // 10_000:03}/part-{k:07}{suffix}": Status(size, 10**18 + k) for k, size in enumerate(sizes)}

    corpus = Corpus("s3://bucket/corpus")
    with mock.patch.object(Url, "files", listed), mock.patch.object(Url, "stat", side_effect=FileNotFoundError):
        listing = list_corpus(corpus)
    manifest = make_plan(journal, Manifest(RECIPE, {}, "", [], [], 0), listing, corpus, False, Resources()).manifest
    journal.begin(manifest)
    return manifest


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def planning(journal: Journal, suffix: str) -> dict:
    return {"units": len(plan(suffix, FILES, journal).parts), "memory": peak()}


def driving(journal: Journal, executor: str) -> dict:
    """Tasks that do nothing, then a receipt for a shard of ten languages, and at the end its line in the manifest."""
    manifest, resources = (
        plan(".jsonl.zst", UNITS, journal),
        Resources(workers=None if executor == "ray" else 2, executor=executor),
    )
    dict(map_tasks("Warming up", len, ["a"] * 50, resources))
    started, clock, before = time.perf_counter(), time.process_time(), peak()
    with contextlib.closing(Receipts(journal, "")) as receipts:
        for k, _ in map_tasks("Units", len, [part.unit for part in manifest.parts], resources):
            part, languages = manifest.parts[k], {f"l{n}": [k + n + 1000 * m for m in range(1, 6)] for n in range(10)}
            hashes = f"{k:064}", f"{k:032}"
            part.shards[0] = Shard(
                part.unit.number, 0, f"shards/{k:020}", k, *hashes, k, k, Books().counts(), languages
            )
            part.blocks, part.lines, part.digests = 1, [k], [f"{k:032}"]
            receipts.note_shard(part.shards[0], [])
            receipts.note_unit(part)
    stored = sum(map(len, manifest.to_json()))
    costs = {"wall": time.perf_counter() - started, "cpu": time.process_time() - clock, "memory": peak() - before}
    return {name: value / UNITS for name, value in (costs | {"stored": stored}).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ray", action="store_true")
    options, rows = parser.parse_args(), []
    for suffix in (".jsonl.zst", ".jsonl"):
        run = measure([sys.executable, __file__, "--child", "planning", suffix])
        rows.append(
            [
                f"Planning, as `{suffix}`",
                f"{run.result['units']:,} units in {run.seconds:.0f} s and {run.result['memory'] / 1e6:,.0f} MB",
            ]
        )
    for executor in ("local", "ray")[: 1 + options.ray]:
        cost = measure([sys.executable, __file__, "--child", "driving", executor]).result
        figures = (
            f"{cost['cpu'] * 1e3:.2f} ms of CPU, {cost['wall'] * 1e3:.2f} ms in all, {cost['memory'] / 1e3:.1f} KB"
        )
        rows.append(
            [f"The driver, per unit of one shard, {executor}", f"{figures}; {cost['stored'] / 1e3:.1f} KB of manifest"]
        )
    print_table(["Work", "Cost"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        with tempfile.TemporaryDirectory() as folder, (output := Output(Path(folder))).working():
            print(json.dumps({"planning": planning, "driving": driving}[sys.argv[2]](Journal(output), sys.argv[3])))
    else:
        main()
