"""Parquet files in shards/ that neither the manifest nor the plan accounts for: a lost run's, or somebody else's."""

import itertools
from collections.abc import Collection

from tokpipe.corpus.file_names import SHARD_NAME
from tokpipe.dataset.card import has_own_card
from tokpipe.dataset.folder import MANIFEST, SHARDS
from tokpipe.dataset.manifest import Manifest
from tokpipe.dataset.state.journal import Journal, is_our_shard
from tokpipe.errors import UsageError
from tokpipe.log import some
from tokpipe.storage.locations import Location


def had_dataset(journal: Journal) -> bool:
    """Return whether a dataset was begun in the folder, as any of its files may show when the others are lost."""
    output = journal.output
    if MANIFEST in output.claimed() or journal.has_manifest_file() or journal.has_traces_of_plan():
        return True
    has_shards = any(map(SHARD_NAME.fullmatch, journal.shard_files()))
    return has_shards and (journal.has_manifest_copy() or has_own_card(output.root))


def find_strays(names: Collection[str], next_unit: int) -> list[str]:
    """Return those of the files in shards/ that readers would take for shards, and that no known run has written."""
    return sorted(name for name in names if name.lower().endswith(".parquet") and not is_our_shard(name, next_unit))


def refuse_to_remove_strays(
    journal: Journal, strays: list[str], finished: Manifest | None, unfinished: Manifest | None, *, overwrite: bool
) -> None:
    """Raise unless all are shards, and either a run's plan or manifest is lost or they may be overwritten."""
    if not strays:
        return
    folder = journal.output.root / SHARDS
    has_lost_a_run = _has_lost_a_run(journal, finished, unfinished)
    is_own = SHARD_NAME.fullmatch if has_lost_a_run else lambda name: _is_shard(folder / name)
    if foreign := next(itertools.filterfalse(is_own, strays), None):
        raise UsageError(
            f"{folder / foreign} was not written by tokpipe, and readers would take it for a shard. "
            "Move it, or choose another output folder."
        )
    if not (overwrite or has_lost_a_run):
        raise UsageError(
            f"{folder} has {some(strays, 3)}, which no known run has written, and readers would take for the "
            "dataset's. Move that away, or give --overwrite to remove it."
        )


def _is_shard(path: Location) -> bool:
    """Return whether a file has the name and the columns of a shard."""
    from tokpipe.encoding.holdings import held_in_shard  # which most runs are spared

    return bool(SHARD_NAME.fullmatch(path.name)) and path.is_file() and held_in_shard(path) is not None


def _has_lost_a_run(journal: Journal, finished: Manifest | None, unfinished: Manifest | None) -> bool:
    if unfinished:
        return False
    if finished:
        return finished.is_from_copy or journal.has_traces_of_plan()
    return had_dataset(journal)
