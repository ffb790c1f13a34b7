"""What a dataset folder remembers between runs: the plan in work, receipts, rejections and marks of damage."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tokpipe.corpus.books import Rejection
from tokpipe.corpus.listing import SHARD_NAME
from tokpipe.dataset.manifest import MANIFEST, SHARDS, Manifest, Shard, is_dataset, parse_manifest
from tokpipe.runtime.output import STATE, Output, sync

PLAN, RECEIPTS, REJECTIONS, DAMAGED = "plan.json", "receipts", "rejections", "damaged"


@dataclass(frozen=True)
class Journal:
    output: Output

    def finished(self) -> Manifest | None:
        """The last manifest published."""
        root = self.output.root
        ours = is_dataset(root) or (MANIFEST in self.output.claimed() and (root / MANIFEST).exists())
        return parse_manifest(root / MANIFEST) if ours else None

    def unfinished(self) -> Manifest | None:
        """The plan of a run that did not end, with all that it got done."""
        if not (self.output.state / PLAN).exists():
            return None
        plan = parse_manifest(self.output.state / PLAN)
        if (finished := self.finished()) and (finished.recipe, finished.next_unit) == (plan.recipe, plan.next_unit):
            # Killed while tidying up, some receipts may be gone. The manifest has what they said.
            done = {part.unit.number: part for part in finished.parts}
            plan.parts = [done.get(part.unit.number, part) if part.blocks is None else part for part in plan.parts]
        parts = {part.unit.number: part for part in plan.parts}
        for path in (self.output.state / RECEIPTS).glob("*.json"):
            receipt = json.loads(path.read_bytes())
            if part := parts.get(receipt["unit"]):
                if "block" in receipt:
                    part.shards[receipt["block"]] = Shard(**receipt)
                else:
                    part.blocks, part.lines, part.digests = receipt["blocks"], receipt["lines"], receipt["digests"]
        return plan

    def begin(self, plan: Manifest) -> None:
        self.output.publish(self.output.stage(plan.to_json()), f"{STATE}/{PLAN}")
        sync(self.output.state)
        self.output.remove_state(RECEIPTS)  # the plan now holds them

    def note_shard(self, shard: Shard, rejections: list[Rejection]) -> None:
        if rejections:
            self._write(f"{REJECTIONS}/{shard.name}.json", rejections)
        self._write(f"{RECEIPTS}/{shard.name}.json", asdict(shard))
        (self.output.state / DAMAGED / shard.name).unlink(missing_ok=True)

    def note_unit(self, unit: int, blocks: int, lines: list[int], digests: list[str]) -> None:
        self._write(f"{RECEIPTS}/{unit}.json", {"unit": unit, "blocks": blocks, "lines": lines, "digests": digests})

    def rejections_path(self, shard: Shard) -> Path:
        return self.output.state / REJECTIONS / f"{shard.name}.json"

    def rejections(self, shard: Shard) -> list[Rejection]:
        rows = json.loads(self.rejections_path(shard).read_bytes()) if shard.records["rejected"] else []
        return [Rejection(*row) for row in rows]

    def mark_damaged(self, shard: Shard) -> None:
        self._write(f"{DAMAGED}/{shard.name}", None)

    def damaged(self) -> set[str]:
        return {path.name for path in (self.output.state / DAMAGED).glob("*")}

    def shard_files(self) -> dict[str, int]:
        """Everything in the shards folder, with its size."""
        try:
            with os.scandir(self.output.root / SHARDS) as entries:
                return {entry.name: entry.stat().st_size if entry.is_file() else -1 for entry in entries}
        except FileNotFoundError:
            return {}

    def leftovers(self, *keep: Manifest) -> Iterator[Path]:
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
        for path in list(self.leftovers(manifest)):
            path.unlink(missing_ok=True)
        self.output.remove_state(DAMAGED)
        self.forget_plan()

    def forget_plan(self) -> None:
        self.output.remove_state(RECEIPTS)
        (self.output.state / PLAN).unlink(missing_ok=True)

    def _write(self, name: str, value: Any) -> None:
        self.output.publish(self.output.stage(json.dumps(value).encode()), f"{STATE}/{name}")


def is_our_shard(name: str, next_unit: int) -> bool:
    match = SHARD_NAME.fullmatch(name)
    return match is not None and int(match[1]) < next_unit
