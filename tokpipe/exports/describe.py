"""Saying what an export holds: for the info verb, and in its card."""

from typing import Any

from tokpipe.dataset.card import Card, Totals
from tokpipe.exports.metadata import ExportMetadata, read_metadata
from tokpipe.exports.reader import Export
from tokpipe.exports.split_names import SPLITS, hub_name
from tokpipe.settings.access import plain_text
from tokpipe.settings.exporting import LANG_COLUMN, Exporting
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.settings.recipe import as_flags
from tokpipe.storage.files import hash_of
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.describing import Marks


def describe(folder: Location) -> dict[str, Any]:
    """Return the summary that `info --json` prints."""
    metadata = read_metadata(folder)
    splits = [metadata["splits"][split] for split in SPLITS]
    marks = {name: value for name, value in metadata.items() if name in ("bos_id", "eos_id")}
    return {
        "path": plain_text(folder),
        "format": metadata["recipe"]["format"],
        "format_version": metadata["format_version"],
        "documents": sum(split["documents"] for split in splits),
        "tokens": sum(split["tokens"] for split in splits),
        "stored_bytes": sum(metadata["sizes"].values()),
        "dtype": metadata["dtype"],
        "root": metadata["source_root"],
        "tokenizer": metadata.get("tokenizer") or _unrecorded_tokenizer(folder, metadata),
        "recipe": metadata["recipe"] | marks,
        **contents(metadata),
    }


def _unrecorded_tokenizer(folder: Location, metadata: ExportMetadata) -> dict[str, Any]:
    """Describe the tokenizer of an export that an earlier release wrote."""
    tokenizer = Export(folder, metadata).load_tokenizer()
    return {"name": tokenizer.name, "fingerprint": metadata["recipe"]["tokenizer"], "vocab_size": tokenizer.vocab_size}


def contents(metadata: ExportMetadata) -> dict[str, Any]:
    """Return what a summary says of an export's documents."""
    tables = {name: value for name, value in metadata.items() if name in ("languages", "datasets", "groups", "books")}
    return tables | {
        split: {name: value for name, value in totals.items() if name != "index"}
        for split, totals in metadata["splits"].items()
    }


def groups_of(summary: dict[str, Any], by: str) -> dict[str, dict[str, Any]]:
    """Return the table of the groups that --by makes, from a summary or from export.json."""
    return dict(summary[{LANG_COLUMN: "languages", DATASET_COLUMN: "datasets"}.get(by, "groups")])


def export_card(metadata: ExportMetadata, about_rows: str, tokenizer: Tokenizer, marks: Marks) -> Card:
    splits = {hub_name(split): totals for split, totals in metadata["splits"].items() if totals["files"]}
    return Card(
        about=about_rows,
        files={split: [file["file"] for file in totals["files"]] for split, totals in splits.items()},
        digest=hash_of([metadata["checksums"][file["file"]] for totals in splits.values() for file in totals["files"]]),
        splits={split: Totals(totals["documents"], totals["tokens"]) for split, totals in splits.items()},
        languages={
            lang: Totals(counts["documents"] + counts["val_documents"], counts["tokens"] + counts["val_tokens"])
            for lang, counts in metadata["languages"].items()
        },
        tokenizer_name=tokenizer.name,
        vocabulary=engine_of(tokenizer).vocabulary,
        marks=marks,
        command=[
            "tokpipe",
            "export",
            *metadata.get("datasets", ["DATASET"]),
            "-o",
            "EXPORT",
            *as_flags(metadata["recipe"], Exporting),
        ],
    )
