"""What a run says of a finished export: what it holds, what to beware of, and what to tell the trainer."""

from pathlib import Path

from tokpipe.exports.formats.base import Finished, Format
from tokpipe.exports.metadata import METADATA_FILE, ExportMetadata
from tokpipe.log import counted, log, some
from tokpipe.storage.locations import Location, Url, full_path
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.describing import Marks, pad_token_of


def log_splits(metadata: ExportMetadata, export_format: Format) -> None:
    for split, totals in metadata["splits"].items():
        if totals["files"] or totals["dropped"]:
            documents = counted(totals["documents"], "document")
            tokens = counted(totals["tokens"], "token")
            files = counted(len(totals["files"]), "file")
            log.info("%s: %s, %s in %s%s", split, documents, tokens, files, export_format.remark(totals))


def warn_of_stale_caches(folder: Location, metadata: ExportMetadata, export_format: Format) -> None:
    """Warn of what a trainer has cached beside the files, from before they were written."""
    if not isinstance(folder, Path):  # a trainer keeps its cache on a disk
        return
    written = (folder / METADATA_FILE).stat().st_mtime_ns
    data_files = [file["file"] for split in metadata["splits"].values() for file in split["files"]]
    caches = [folder / name for data_file in data_files for name in export_format.cache_folders(data_file)]
    stale = [str(cache) for cache in caches if _has_file_from_before(cache, written)]
    if stale:
        log.warning(
            "The trainer's cache in %s is from an earlier export, and it would go on using that. Remove it first.",
            some(stale, 3),
        )


def _has_file_from_before(folder: Path, time_ns: int) -> bool:
    return any(path.is_file() and path.stat().st_mtime_ns <= time_ns for path in folder.rglob("*"))


def instructions(
    folder: Location, metadata: ExportMetadata, export_format: Format, tokenizer: Tokenizer, marks: Marks
) -> list[str]:
    """Return the lines to paste into the trainer's configuration."""
    place = full_path(folder)
    first_step = []
    if isinstance(folder, Url) and not place.startswith(export_format.trainer_stores):
        first_step = [f"# The trainer cannot read from there. Download {place} to the folder {folder.name}."]
        place = folder.name
    finished = Finished(
        folder=place,
        files={split: [file["file"] for file in totals["files"]] for split, totals in metadata["splits"].items()},
        vocab_size=tokenizer.vocab_size,
        marks=marks,
        has_pad_token=pad_token_of(engine_of(tokenizer).definition) is not None,
    )
    return first_step + export_format.instructions(finished)
