"""Receipts: a run's notes of each block that it has finished, and of each unit that it has read to the end.

A file of receipts holds a sealed JSON list. A block's receipt is its row of the manifest. A unit's has no key "block".
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokpipe.corpus.books import Rejection
from tokpipe.dataset.manifest import BlockResult, Manifest, PlannedUnit
from tokpipe.dataset.state.journal import RECEIPTS, Journal, read_sealed
from tokpipe.storage.files import for_each
from tokpipe.storage.locations import Location

# Writes are paced as by a token bucket, so that they take at most a tenth of the parent's time.
WAIT_PER_SECOND_WRITING = 10
MOST_CREDIT_SECONDS = 5  # time without a write counts towards later waits, up to so much


class _UnitReceipt(NamedTuple):
    unit: int
    blocks: int | None
    lines: Sequence[int]
    digests: Sequence[str]


class Receipts:
    """Writes each receipt at once, unless that would take too much of the parent's time. Then several share a file.

    A file is named for its first receipt, after `prefix`.
    """

    def __init__(self, journal: Journal, prefix: str) -> None:
        self._journal = journal
        self._prefix = prefix
        self._damaged = journal.damaged()
        self._pending: dict[str, dict[str, Any]] = {}  # by the block's name or the unit's number
        self._next_write_at = time.monotonic() - MOST_CREDIT_SECONDS

    def note_block(self, result: BlockResult, rejections: list[Rejection]) -> None:
        if rejections:
            self._journal.store_rejections(result, rejections)
        self._note(result.name, vars(result))

    def note_unit(self, planned: PlannedUnit) -> None:
        receipt = _UnitReceipt(planned.number, planned.block_count, planned.lines, planned.digests)
        self._note(str(planned.number), receipt._asdict())

    def close(self) -> None:
        self._write_pending()

    def _note(self, name: str, receipt: dict[str, Any]) -> None:
        self._pending[name] = receipt
        started = time.monotonic()
        if started < self._next_write_at:
            return
        self._write_pending()
        spent = time.monotonic() - started
        wait_from = max(self._next_write_at, started - MOST_CREDIT_SECONDS)
        self._next_write_at = wait_from + WAIT_PER_SECOND_WRITING * spent

    def _write_pending(self) -> None:
        if not self._pending:
            return
        first_name = next(iter(self._pending))
        self._journal.write_sealed(f"{RECEIPTS}/{self._prefix}{first_name}.json", list(self._pending.values()))
        repaired = self._damaged & self._pending.keys()
        self._journal.unmark_damaged(repaired)
        self._pending = {}


def apply_receipts(journal: Journal, units: list[PlannedUnit], pattern: str = "*") -> None:
    """Enter in some units what has been done of them, as the files of receipts that match a glob pattern say."""
    by_number = {planned.number: planned for planned in units}
    paths = (journal.output.state / RECEIPTS).glob(pattern)
    for receipts in for_each(_read_receipts, paths):
        for receipt in receipts:
            planned = by_number.get(receipt.unit)
            if planned is None:
                continue
            if isinstance(receipt, BlockResult):
                planned.results[receipt.block] = receipt
            else:
                planned.block_count = receipt.blocks
                planned.lines = receipt.lines
                planned.digests = receipt.digests


def _read_receipts(path: Location) -> list[BlockResult | _UnitReceipt]:
    """Return the receipts in a file. A damaged one has none, so its work is redone."""
    try:
        return [BlockResult(**row) if "block" in row else _UnitReceipt(**row) for row in read_sealed(path)]
    except (FileNotFoundError, ValueError, TypeError):
        return []


def published_units(plan: Manifest, finished: Manifest | None) -> dict[int, PlannedUnit]:
    """Return by number a plan's new units that the manifest has. Any show that its run was killed as it tidied up."""
    new_units = {planned.number for planned in plan.units if planned.block_count is None}
    return {planned.number: planned for planned in finished.units if planned.number in new_units} if finished else {}


def unfinished_plan(journal: Journal, finished: Manifest | None) -> Manifest | None:
    """Return the plan of a run that did not end, with all that it got done. `finished` is the folder's manifest."""
    plan = journal.stored_plan()
    if plan is None:
        return None
    if finished and finished.next_unit == plan.next_unit and finished.is_made_like(plan):
        # If the run was killed while it tidied up, some receipts may be gone. The manifest has what they said.
        published = published_units(plan, finished)
        plan.units = [published.get(planned.number, planned) for planned in plan.units]
    apply_receipts(journal, plan.units)
    return plan
