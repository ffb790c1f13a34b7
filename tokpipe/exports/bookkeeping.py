"""What export.json says of where the documents came from, and of what became of those that it lacks."""

import functools

from tokpipe.errors import InputError
from tokpipe.exports.books import UNITS, accounted_for, as_stored
from tokpipe.exports.census import Census
from tokpipe.exports.inputs import Inputs
from tokpipe.exports.metadata import ExportMetadata, SplitMetadata
from tokpipe.exports.split_names import SPLITS
from tokpipe.settings.exporting import LANG_COLUMN, Exporting
from tokpipe.settings.keeping import DATASET_COLUMN


def is_plain(inputs: Inputs, settings: Exporting) -> bool:
    """Return whether the first release could have chosen these documents. If so, the export keeps its keys."""
    has_more_data = len(inputs.datasets) > 1 or len(inputs.kept_schema) > 0 or bool(inputs.with_masks)
    has_more_settings = settings.where or settings.dedup or settings.after or settings.validation_per_dataset
    return not has_more_data and not has_more_settings and settings.by == LANG_COLUMN


def check_balance(census: Census, splits: dict[str, SplitMetadata], inputs: Inputs) -> None:
    """Raise InputError unless the books lead from what the manifests list to what the workers have written."""
    books = as_stored(census.books.values())
    written = [(splits[split]["documents"], splits[split]["tokens"]) for split in SPLITS]
    for unit, in_splits in zip(UNITS, zip(*written, strict=True), strict=True):
        if accounted_for(books, unit) != sum(in_splits):
            raise InputError(f"The shards of {inputs} do not hold the {unit} that are listed. Run tokpipe verify.")


def add_books(metadata: ExportMetadata, census: Census, inputs: Inputs) -> None:
    by_dataset = census.table(DATASET_COLUMN)
    stored = functools.partial(as_stored, has_examples=bool(inputs.with_masks))
    metadata["datasets"] = {
        name: by_dataset[name] | {"source_root": manifest.root, "books": stored([census.books[name]])}
        for name, _, manifest in inputs.datasets
    }
    if census.selection.by not in (LANG_COLUMN, DATASET_COLUMN):
        metadata["groups"] = census.table(census.selection.by)
    metadata["books"] = stored(census.books.values())
