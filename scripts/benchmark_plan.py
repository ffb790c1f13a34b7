"""Plan 1,000,000 files of 100 TB in all from a synthetic listing, and measure what each unit costs the driver.

    python scripts/benchmark_plan.py [--ray]

The listing takes the place of a bucket's answer; all after that is what `tokpipe encode` does. --ray also measures a
task's round trip on a local Ray.
"""

import contextlib
import json
import random
import resource
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from measuring import MB, Measured, argument_parser, measure, print_table

from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import list_corpus
from tokpipe.dataset.manifest import VERSION, Manifest, PlannedUnit, Shard
from tokpipe.dataset.state.journal import Journal
from tokpipe.dataset.state.receipts import Receipts
from tokpipe.encoding.plan import make_plan
from tokpipe.settings import Corpus, Encoding, Resources
from tokpipe.storage.locations import Url
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner
from tokpipe.storage.stores import Status
from tokpipe.workers.executor import map_tasks

FILES = 1_000_000
MEAN_FILE_SIZE = 10**8
FILES_PER_FOLDER = 10_000
DRIVEN_UNITS = 20_000
LANGUAGES_PER_SHARD = 10


def synthetic_listing(suffix: str, files: int) -> dict[str, Status]:
    """Return a bucket's files. Their sizes vary in pairs, so that the mean is exact."""
    rng = random.Random(0)
    listing = {}
    for first in range(0, files, 2):
        spread = rng.randrange(MEAN_FILE_SIZE // 2)
        for k, size in enumerate((MEAN_FILE_SIZE + spread, MEAN_FILE_SIZE - spread), first):
            modified = 10**18 + k
            listing[f"crawl-{k // FILES_PER_FOLDER:03}/part-{k:07}{suffix}"] = Status(size, modified)
    return listing


def plan(suffix: str, files: int, journal: Journal) -> Manifest:
    """List and plan a synthetic bucket, and store the plan."""
    corpus = Corpus("s3://bucket/corpus")
    with (
        mock.patch.object(Url, "files", lambda *_, **__: synthetic_listing(suffix, files)),
        mock.patch.object(Url, "stat", side_effect=FileNotFoundError),
    ):
        listing = list_corpus(corpus)
    wanted = Manifest(stored_recipe={"shard_size": Encoding().shard_size}, tokenizer={}, version=VERSION)
    manifest = make_plan(journal, wanted, listing, corpus, Resources(), overwrite=False).plan
    journal.begin(manifest)
    return manifest


def peak_memory() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def planning(journal: Journal, suffix: str) -> dict:
    """Return the units of the whole plan, and the memory that making it took."""
    manifest = plan(suffix, FILES, journal)
    return {"units": len(manifest.units), "memory": peak_memory()}


def finish_unit(planned: PlannedUnit, k: int) -> Shard:
    """Give a unit an outcome of one shard, with made-up values that are about as long as real ones."""
    languages = {f"l{n}": [k + n + 1000 * m for m in range(1, 6)] for n in range(LANGUAGES_PER_SHARD)}
    shard = Shard(
        unit=planned.number,
        block=0,
        file=f"shards/{k:020}",
        size=k,
        sha256=f"{k:064}",
        token_digest=f"{k:032}",
        documents=k,
        tokens=k,
        records=Books().counts(),
        languages=languages,
    )
    planned.results[0] = shard
    planned.block_count = 1
    planned.lines = [k]
    planned.digests = [f"{k:032}"]
    return shard


def driving(journal: Journal, executor: str) -> dict:
    """Return the costs of a unit: a task that does nothing, its receipts, and at the end its lines in the manifest."""
    manifest = plan(".jsonl.zst", DRIVEN_UNITS, journal)
    resources = Resources(workers=None if executor == "ray" else 2, executor=executor)
    list(map_tasks("Warming up", len, ["a"] * 50, resources))
    wall_before = time.perf_counter()
    cpu_before = time.process_time()
    memory_before = peak_memory()
    with contextlib.closing(Receipts(journal, prefix="")) as receipts:
        for k, _ in map_tasks("Units", len, [planned.unit for planned in manifest.units], resources):
            receipts.note_block(finish_unit(manifest.units[k], k), rejections=[])
            receipts.note_unit(manifest.units[k])
    manifest_bytes = sum(map(len, manifest.to_json()))
    totals = {
        "wall": time.perf_counter() - wall_before,
        "cpu": time.process_time() - cpu_before,
        "memory": peak_memory() - memory_before,
        "stored": manifest_bytes,
    }
    return {name: total / DRIVEN_UNITS for name, total in totals.items()}


def run_as_child(name: str, argument: str) -> None:
    """Take one measurement in this process, and print it."""
    function = {"planning": planning, "driving": driving}[name]
    with tempfile.TemporaryDirectory() as folder:
        output = Output(Path(folder), Owner.DATASET)
        with output.working():
            print(json.dumps(function(Journal(output), argument)))


def measure_child(name: str, argument: str) -> Measured:
    return measure([sys.executable, __file__, "--child", name, argument])


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--ray", action="store_true")
    options = parser.parse_args()
    rows = []
    for suffix in (".jsonl.zst", ".jsonl"):
        run = measure_child("planning", suffix)
        figures = f"{run.result['units']:,} units in {run.seconds:.0f} s and {run.result['memory'] / MB:,.0f} MB"
        rows.append([f"Planning, as `{suffix}`", figures])
    executors = ["local", "ray"] if options.ray else ["local"]
    for executor in executors:
        cost = measure_child("driving", executor).result
        times = f"{cost['cpu'] * 1e3:.2f} ms of CPU, {cost['wall'] * 1e3:.2f} ms in all"
        sizes = f"{cost['memory'] / 1e3:.1f} KB; {cost['stored'] / 1e3:.1f} KB of manifest"
        rows.append([f"The driver, per unit of one shard, {executor}", f"{times}, {sizes}"])
    print_table(["Work", "Cost"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run_as_child(*sys.argv[2:])
    else:
        main()
