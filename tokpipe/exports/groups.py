"""From the names in --only-lang and --mix to the labels that the datasets have."""

import contextlib
import functools
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.errors import UsageError
from tokpipe.exports.input_shards import InputShard
from tokpipe.exports.inputs import Inputs
from tokpipe.exports.selection import Labels
from tokpipe.log import log, some
from tokpipe.settings import Resources
from tokpipe.settings.exporting import LANG_COLUMN
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.text.languages import closest_matching, matching
from tokpipe.workers.executor import map_tasks

MOST_GROUPS = 10_000  # in a column that is read to find them
_MOST_LABELS_SHOWN = 50


def check_by(column: str, kept_columns: Sequence[str]) -> None:
    """Refuse a column that documents cannot be grouped by."""
    choices = [LANG_COLUMN, DATASET_COLUMN, "source", *kept_columns]
    if column not in choices:
        raise UsageError(
            f"--by cannot be {column!r}. Choose from {', '.join(choices)}; encode --keep adds a field to those."
        )


def all_groups(column: str, inputs: Inputs, shards: Sequence[InputShard], resources: Resources) -> list[str]:
    """Return the labels in a column."""
    if column == LANG_COLUMN:
        return inputs.languages()
    if column == DATASET_COLUMN:
        return inputs.names
    labels: set[str] = set()
    for _, in_shard in map_tasks("Finding groups", functools.partial(_labels_in, column), shards, resources):
        labels.update(in_shard)
        if len(labels) > MOST_GROUPS:
            raise UsageError(
                f"--by {column} makes more than {MOST_GROUPS:,} groups. Choose a column with fewer values."
            )
    return sorted(labels)


def _labels_in(column: str, shard: InputShard) -> list[str]:
    with shard.open() as file:
        values = shard.read(file, [column])[column].filter(shard.removals() == 0)
    return Labels.of(pa.chunked_array([pc.unique(values)[: MOST_GROUPS + 1]])).distinct


def find_groups(queries: Sequence[str], column: str, labels: list[str], inputs: Inputs) -> list[str]:
    """Return the label that each of the user's names means."""
    if column == LANG_COLUMN:
        return find_languages(queries, inputs)
    found = [_as_label(query, inputs.schema.field(column).type) for query in queries]
    for query, label in zip(queries, found, strict=True):
        if label not in labels:
            raise UsageError(
                f"--mix names {query!r}, and no document has that as its {column}. "
                f"Choose from {some(labels, _MOST_LABELS_SHOWN)}."
            )
    return found


def _as_label(query: str, column_type: pa.DataType) -> str:
    """Return a value as its column's labels spell it, such as 3 for 3.0."""
    with contextlib.suppress(pa.ArrowInvalid):
        return str(pa.scalar(query).cast(column_type).cast(pa.string()))
    return query


def find_languages(queries: Sequence[str], inputs: Inputs) -> list[str]:
    """Return the one label that each of the user's names for a language means."""
    labels = inputs.languages()
    found = [_find_language(query, labels, inputs) for query in queries]
    if len(inputs.datasets) > 1:  # whose makers are unlikely to have agreed on their labels
        for query in queries:
            if others := [label for label in matching(query, labels) if label not in found]:
                log.warning(
                    "%r leaves out the documents labelled %s. Name those too, or join labels with encode --lang-map.",
                    query,
                    some(others),
                )
    return found


def _find_language(query: str, labels: list[str], inputs: Inputs) -> str:
    found = closest_matching(query, labels)
    if len(found) == 1:
        return found[0]
    if not found and query in inputs.names:
        raise UsageError(f"{query!r} is a dataset, and no language. To mix datasets, give --by dataset.")
    choices = some(found or labels, _MOST_LABELS_SHOWN)
    raise UsageError(f"There is no language {query!r} as such in {inputs}. Choose from {choices}.")
