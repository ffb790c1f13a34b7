"""What a dataset's folder remembers between runs: the plan in work, receipts, rejections and marks of damage.

A run stores its plan, then a receipt for each block and each unit that is finished, then the manifest. Only then does
it remove what is stale, and the plan last of all.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tokpipe.corpus.books import Rejection
from tokpipe.corpus.file_names import SHARD_NAME
from tokpipe.dataset.folder import MANIFEST, SHARDS
from tokpipe.dataset.manifest import FORMAT, BlockResult, Manifest, is_dataset, parse_manifest, states_input_rules
from tokpipe.storage.files import has_format, sync
from tokpipe.storage.locations import Location, sizes_in
from tokpipe.storage.output import Output
from tokpipe.storage.owners import STATE

# Names in the hidden folder.
PLAN = "plan.json"
RECEIPTS = "receipts"
REJECTIONS = "rejections"  # a file for each block that has any
DAMAGED = "damaged"  # a file for each shard that verify found bad


@dataclass(frozen=True)
class Journal:
    """The state of the dataset in an output folder."""

    output: Output

    def finished(self) -> Manifest | None:
        """Return the last manifest that was published, if any. A file of that name that is the user's is none."""
        path = self.output.root / MANIFEST
        if is_dataset(self.output.root):
            return parse_manifest(path)
        if MANIFEST in self.output.claimed() and path.exists():  # ours, but too damaged to say so
            return parse_manifest(path)
        return None

    def stored_plan(self) -> Manifest | None:
        """Return the plan of a run that has not ended, as it was when the run began."""
        path = self.output.state / PLAN
        return parse_manifest(path) if path.exists() else None

    def may_have_other_rules(self, input_rules: int) -> bool:
        """Return whether the folder has a plan or a manifest that does not plainly state these input rules."""
        paths = (self.output.state / PLAN, self.output.root / MANIFEST)
        return any(has_format(path, FORMAT) and not states_input_rules(path, input_rules) for path in paths)

    def begin(self, plan: Manifest) -> None:
        """Store a run's plan."""
        self.output.check_lock()
        self.output.move_into_place(self.output.stage(plan.to_json()), f"{STATE}/{PLAN}")
        sync(self.output.state)
        self.output.remove_state(RECEIPTS)  # the plan now holds what they said

    def end(self, manifest: Manifest) -> None:
        """Tidy up after the manifest is published. The plan goes last: while it is there, the next run tidies."""
        self.output.delete(self.leftovers([manifest]))
        self.output.remove_state(DAMAGED)
        self.forget_plan()

    def forget_plan(self) -> None:
        self.output.remove_state(RECEIPTS)
        (self.output.state / PLAN).unlink(missing_ok=True)

    def store_rejections(self, result: BlockResult, rejections: list[Rejection]) -> None:
        self.write(_rejections_name(result), rejections)

    def has_rejections_file(self, result: BlockResult) -> bool:
        return (self.output.state / _rejections_name(result)).exists()

    def rejections(self, result: BlockResult) -> list[Rejection]:
        """Return a block's skipped records."""
        if not result.records["rejected"]:
            return []
        rows = json.loads((self.output.state / _rejections_name(result)).read_bytes())
        return [Rejection(*row) for row in rows]

    def mark_damaged(self, result: BlockResult) -> None:
        """Have the next run write a shard again."""
        self.write(f"{DAMAGED}/{result.name}", None)

    def unmark_damaged(self, names: Iterable[str]) -> None:
        self.output.delete(self.output.state / DAMAGED / name for name in names)

    def damaged(self) -> set[str]:
        """Return the names of the shards that are marked as damaged."""
        return {path.name for path in (self.output.state / DAMAGED).glob("*")}

    def shard_files(self) -> dict[str, int]:
        """Return the size of every file in the shards' folder, by name."""
        return sizes_in(self.output.root / SHARDS)

    def leftovers(self, keep: list[Manifest]) -> Iterator[Location]:
        """Yield the files that tokpipe wrote and that none of these manifests needs."""
        needed = {result.name for manifest in keep for result in manifest.block_results()}
        next_unit = max((manifest.next_unit for manifest in keep), default=0)
        for name in self.shard_files():
            if name not in needed and is_our_shard(name, next_unit):
                yield self.output.root / SHARDS / name
        for path in (self.output.state / REJECTIONS).glob("*.json"):
            if path.stem not in needed:
                yield path
        yield from self.output.scratch.glob("*")

    def write(self, name: str, value: Any) -> None:
        """Store a value as JSON, under a name in the hidden folder."""
        self.output.move_into_place(self.output.stage(json.dumps(value).encode()), f"{STATE}/{name}")


def is_our_shard(name: str, next_unit: int) -> bool:
    """Return whether a file is named as the shard of a unit that has been planned."""
    match = SHARD_NAME.fullmatch(name)
    if match is None:
        return False
    unit = int(match[1])
    return unit < next_unit


def _rejections_name(result: BlockResult) -> str:
    return f"{REJECTIONS}/{result.name}.json"
