"""Making every example fit in a best-fit row, which may not split one: by dropping it, or by cutting its end off."""

import functools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tokpipe.dataset.layout import LOSS_MASK
from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.shard_reader import ShardReader
from tokpipe.exports.input_shards import InputShard, Removal, stage_removals
from tokpipe.settings import Resources
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.workers.executor import map_tasks


def fitted(
    shards: list[InputShard], length: int, output: Output, resources: Resources, *, cut: bool
) -> list[InputShard]:
    """Return the shards without the examples that are too long; or with `cut`, with them cut if that leaves any use."""
    places = [place for place, shard in enumerate(shards) if shard.has_mask]
    work = functools.partial(_find_removals, length, cut, output)
    fitting = list(shards)
    for number, removal_file in map_tasks("Fitting", work, [shards[place] for place in places], resources):
        shard = shards[places[number]].with_removal_file(removal_file)
        fitting[places[number]] = replace(shard, cut_at=length) if cut else shard
    return fitting


def _find_removals(length: int, cut: bool, output: Output, shard: InputShard) -> Location | None:
    with shard.open() as file:
        is_removed = (shard.read(file, ["tokens"])["tokens"].to_numpy() > length) & (shard.removals() == 0)
        for group, rows in enumerate(file.group_rows() if cut else ()):
            if is_removed[rows].any():
                is_removed[rows] &= ~_is_trained_within(length, file, group)
    return stage_removals(output, np.where(is_removed, Removal.TOO_LONG, 0).astype(np.uint8))


def _is_trained_within(length: int, file: ShardReader, group: int) -> NDArray[np.bool_]:
    """Return for each example whether one of its first tokens is trained on. The very first is never predicted."""
    masks = file.token_column(group, LOSS_MASK)
    bounds = masks.offsets.to_numpy()
    trained_before = np.append(0, np.cumsum(flat_values(masks), dtype=np.int64))
    ends = np.minimum(bounds[:-1] + length, bounds[1:])
    return np.asarray(trained_before[ends] > trained_before[np.minimum(bounds[:-1] + 1, ends)])
