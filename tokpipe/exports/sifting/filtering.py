"""Removing the documents that fail the condition of --where."""

import functools
import os
from collections import Counter
from typing import NamedTuple

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.exports.input_shards import InputShard, Removal, stage_removals
from tokpipe.exports.sifting.condition import Condition
from tokpipe.log import counted, log
from tokpipe.settings import Resources
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.workers.executor import map_tasks


class _Filtered(NamedTuple):
    """What became of one shard."""

    removal_file: Location | None
    passed: int
    with_values: list[str]  # those of the condition's columns that are not null throughout


def filtered(
    shards: list[InputShard], where: str, wanted_datasets: list[str], output: Output, resources: Resources
) -> list[InputShard]:
    """Return the shards without the documents that fail. Refuse a condition that all of them fail.

    Warn if one of the wanted datasets fails only for lack of a column.
    """
    schema = shards[0].schema
    condition = Condition.parse(where, schema.names)
    condition.check(schema)
    work = functools.partial(_filter, condition, output)
    # polars hangs in the fork of a process that has used it.
    results = dict(map_tasks("Filtering", work, shards, resources, may_fork=False))

    passed: Counter[str] = Counter()
    with_values: dict[str, set[str]] = {}
    for place, shard in enumerate(shards):
        passed[shard.dataset] += results[place].passed
        with_values.setdefault(shard.dataset, set()).update(results[place].with_values)
    if not passed.total():
        documents = counted(sum(shard.documents for shard in shards), "document")
        raise UsageError(f"--where {where!r} leaves nothing of the {documents}. Loosen it.")
    for dataset, columns in with_values.items():
        lacking = [name for name in condition.columns if name not in columns]
        if lacking and not passed[dataset] and dataset in wanted_datasets:
            log.warning(
                "--where removes all of %s, which has no value in %s. To keep it, add: OR dataset = '%s'",
                dataset,
                lacking[0],
                dataset.replace("'", "''"),
            )
    return [shard.with_removal_file(results[place].removal_file) for place, shard in enumerate(shards)]


def _filter(condition: Condition, output: Output, shard: InputShard) -> _Filtered:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # the other cores have workers of their own
    with shard.open() as file:
        table = shard.read(file, condition.columns or ["tokens"])
    passes = condition.passes(table)
    removal_file = stage_removals(output, np.where(passes, 0, Removal.WHERE).astype(np.uint8))
    with_values = [name for name in condition.columns if table[name].null_count < len(table)]
    return _Filtered(removal_file, int(passes.sum()), with_values)
