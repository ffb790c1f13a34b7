"""What a dataset folder remembers between runs: the plan in work, receipts, rejections and marks of damage."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tokpipe.corpus.books import Rejection
from tokpipe.corpus.listing import SHARD_NAME
from tokpipe.dataset.manifest import MANIFEST, SHARDS, Manifest, Part, Shard, is_dataset, parse_manifest
from tokpipe.storage.locations import Location, sizes_in
from tokpipe.storage.output import STATE, Output, for_each, sync

PLAN, RECEIPTS, REJECTIONS, DAMAGED = "plan.json", "receipts", "rejections", "damaged"
ALLOWANCE = 5  # seconds that quiet times save up for a burst of receipts


@dataclass(frozen=True)
class Journal:
    output: Output

    def finished(self) -> Manifest | None:
        """The last manifest published."""
        root = self.output.root
        ours = is_dataset(root) or (MANIFEST in self.output.claimed() and (root / MANIFEST).exists())
        return parse_manifest(root / MANIFEST) if ours else None

    def stored_plan(self) -> Manifest | None:
        path = self.output.state / PLAN
        return parse_manifest(path) if path.exists() else None

    def unfinished(self) -> Manifest | None:
        """The plan of a run that did not end, with all that it got done."""
        if (plan := self.stored_plan()) is None:
            return None
        if (finished := self.finished()) and (finished.recipe, finished.next_unit) == (plan.recipe, plan.next_unit):
            # Killed while tidying up, some receipts may be gone. The manifest has what they said.
            done = {part.unit.number: part for part in finished.parts}
            plan.units = [done.get(part.unit.number, part) if part.blocks is None else part for part in plan.parts]
        self.read_receipts(plan.parts)
        return plan

    def read_receipts(self, wanted: list[Part], pattern: str = "*") -> None:
        parts = {part.unit.number: part for part in wanted}
        for receipts in for_each(
            lambda path: json.loads(path.read_bytes()), (self.output.state / RECEIPTS).glob(pattern)
        ):
            for receipt in (receipt for receipt in receipts if receipt["unit"] in parts):
                part = parts[receipt["unit"]]
                if "block" in receipt:
                    part.shards[receipt["block"]] = Shard(**receipt)
                else:
                    part.blocks, part.lines, part.digests = receipt["blocks"], receipt["lines"], receipt["digests"]

    def begin(self, plan: Manifest) -> None:
        self.output.check_lock()
        self.output.publish(self.output.stage(plan.to_json()), f"{STATE}/{PLAN}")
        sync(self.output.state)
        self.output.remove_state(RECEIPTS)  # the plan now holds them

    def rejections_path(self, shard: Shard) -> Location:
        return self.output.state / REJECTIONS / f"{shard.name}.json"

    def rejections(self, shard: Shard) -> list[Rejection]:
        rows = json.loads(self.rejections_path(shard).read_bytes()) if shard.records["rejected"] else []
        return [Rejection(*row) for row in rows]

    def mark_damaged(self, shard: Shard) -> None:
        self.write(f"{DAMAGED}/{shard.name}", None)

    def damaged(self) -> set[str]:
        return {path.name for path in (self.output.state / DAMAGED).glob("*")}

    def shard_files(self) -> dict[str, int]:
        """Everything in the shards folder, with its size."""
        return sizes_in(self.output.root / SHARDS)

    def leftovers(self, *keep: Manifest) -> Iterator[Location]:
        """Files that tokpipe wrote and that none of these needs."""
        needed = {shard.name for manifest in keep for shard in manifest.blocks()}
        next_unit = max((manifest.next_unit for manifest in keep), default=0)
        for name in self.shard_files():
            if name not in needed and is_our_shard(name, next_unit):
                yield self.output.root / SHARDS / name
        yield from (path for path in (self.output.state / REJECTIONS).glob("*.json") if path.stem not in needed)
        yield from self.output.scratch.glob("*")

    def end(self, manifest: Manifest) -> None:
        """Tidy up after the manifest is published. The plan goes last: while it is there, the next run tidies."""
        self.output.delete(self.leftovers(manifest))
        self.output.remove_state(DAMAGED)
        self.forget_plan()

    def forget_plan(self) -> None:
        self.output.remove_state(RECEIPTS)
        (self.output.state / PLAN).unlink(missing_ok=True)

    def write(self, name: str, value: Any) -> None:
        self.output.publish(self.output.stage(json.dumps(value).encode()), f"{STATE}/{name}")


class Receipts:
    """Each is written at once, unless that would take over a tenth of the driver's time. Then they go in batches."""

    def __init__(self, journal: Journal, prefix: str) -> None:
        self._journal, self._prefix, self._damaged = journal, prefix, journal.damaged()
        self._pending: dict[str, dict[str, Any]] = {}
        self._free_from = time.monotonic() - ALLOWANCE

    def note_shard(self, shard: Shard, rejections: list[Rejection]) -> None:
        if rejections:
            self._journal.write(f"{REJECTIONS}/{shard.name}.json", rejections)
        self._note(shard.name, vars(shard))

    def note_unit(self, part: Part) -> None:
        about = {"unit": part.unit.number, "blocks": part.blocks, "lines": part.lines, "digests": part.digests}
        self._note(str(part.unit.number), about)

    def close(self) -> None:
        if self._pending:
            self._journal.write(
                f"{RECEIPTS}/{self._prefix}{next(iter(self._pending))}.json", list(self._pending.values())
            )
            self._journal.output.delete(
                self._journal.output.state / DAMAGED / name for name in self._damaged & self._pending.keys()
            )
            self._pending = {}

    def _note(self, name: str, receipt: dict[str, Any]) -> None:
        self._pending[name] = receipt
        if (now := time.monotonic()) >= self._free_from:
            self.close()
            self._free_from = max(self._free_from, now - ALLOWANCE) + 10 * (time.monotonic() - now)


def is_our_shard(name: str, next_unit: int) -> bool:
    match = SHARD_NAME.fullmatch(name)
    return match is not None and int(match[1]) < next_unit
