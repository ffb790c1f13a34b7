"""The export verb: select documents, put them in order, write them in parallel, and publish when all is written."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tokpipe.dataset.card import publish_card, remove_card
from tokpipe.dataset.folder import MANIFEST, REPORT, REPORT_JSON, SHARDS, TOKENIZER
from tokpipe.dataset.manifest import Manifest, is_dataset, load_sound_manifest
from tokpipe.dataset.stored_tokenizer import dataset_tokenizer, marks_of
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.census import take_census
from tokpipe.exports.checksums import Staged, checksum_of
from tokpipe.exports.describe import export_card, split_summaries
from tokpipe.exports.formats import FORMATS
from tokpipe.exports.formats.base import Format, Request
from tokpipe.exports.handover import instructions, log_splits, warn_of_stale_caches
from tokpipe.exports.metadata import (
    BEST_FIT_VERSION,
    FIRST_VERSION,
    FORMAT,
    METADATA_FILE,
    ExportMetadata,
    changed_files,
    is_export,
    is_of_first_release,
    read_metadata,
)
from tokpipe.exports.selection import SPLITS, TRAIN, VAL
from tokpipe.exports.splits import SplitExporter
from tokpipe.exports.verify import file_problems
from tokpipe.log import log
from tokpipe.settings import Resources
from tokpipe.settings.access import plain_text
from tokpipe.settings.exporting import BEST_FIT, Exporting
from tokpipe.settings.recipe import Recipe, differences, recipe_of
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner, metadata_bytes
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.describing import Files, Marks, has_marks_of
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.saving import portable_files
from tokpipe.version import __version__

_OTHER_RESULTS = {MANIFEST, TOKENIZER_JSON, REPORT_JSON}  # the files that mark a folder as another verb's


class _Setup(NamedTuple):
    """What a run has loaded and checked before it touches the output folder."""

    manifest: Manifest
    tokenizer: Tokenizer
    marks: Marks
    tokenizer_files: Files
    format: Format
    recipe: Recipe

    @property
    def tokenizer_paths(self) -> Files:
        """The tokenizer's files, by their names in the export."""
        return {f"{TOKENIZER}/{name}": content for name, content in self.tokenizer_files.items()}


_WHOLE_DOCUMENTS = "Documents are taken whole: if they are few and long, encode with --text-unit or --separator."


@dataclass(frozen=True)
class ExportRun:
    """One export of a dataset into a folder."""

    dataset: Location
    folder: Location
    settings: Exporting
    resources: Resources

    def run(self) -> dict[str, Any]:
        """Export the dataset, unless the folder is up to date, and return the summary."""
        setup = self._set_up()
        output = Output(self.folder, Owner.EXPORT)
        with output.working():
            metadata = self._up_to_date_metadata(output, setup)
            is_written = metadata is None
            if metadata is None:
                metadata = self._export(output, setup)
            _publish_card(output, metadata, setup)
        self._log_outcome(metadata, setup, is_written)
        return self._summary(metadata, is_written)

    def _set_up(self) -> _Setup:
        manifest = load_sound_manifest(self.dataset)
        dataset_folders = [self.dataset / name for name in ("", SHARDS, TOKENIZER, REPORT)]
        if self.folder.resolve() in [folder.resolve() for folder in dataset_folders]:
            raise UsageError(f"{self.folder} belongs to the dataset. Give the export a folder of its own.")
        tokenizer = dataset_tokenizer(self.dataset, manifest)
        marks = marks_of(manifest)
        added = Marks(manifest.recipe["bos_id"], manifest.recipe["eos_id"])
        request = Request(self.settings, self.folder, tokenizer, added, marks)
        export_format = FORMATS[self.settings.format](request)
        recipe = recipe_of(self.settings) | {"tokenizer": manifest.tokenizer["fingerprint"]}
        tokenizer_files = portable_files(engine_of(tokenizer), marks)
        return _Setup(manifest, tokenizer, marks, tokenizer_files, export_format, recipe)

    def _up_to_date_metadata(self, output: Output, setup: _Setup) -> ExportMetadata | None:
        """Return the metadata of the export in the folder, if this run would only write the same again."""
        metadata = self._earlier_metadata(output)
        if metadata is None:
            return None
        changes = differences(metadata["recipe"], setup.recipe, Exporting)
        if changes and not self.settings.overwrite:
            raise UsageError(
                f"{self.folder} was exported with other settings: {'; '.join(map(str, changes))}. It is unchanged. "
                "Choose another output folder, or give --overwrite to replace it."
            )
        is_up_to_date = (
            not changes
            and metadata["dataset"] == setup.manifest.content_digest()
            and metadata["source_root"] == setup.manifest.root
            and metadata["tokenizer_name"] == setup.format.tokenizer_name
            and self._has_its_files(metadata, setup)
        )
        return metadata if is_up_to_date else None

    def _has_its_files(self, metadata: ExportMetadata, setup: _Setup) -> bool:
        """Return whether an export's files are as they should be. Only --overwrite has all of them read for that."""
        if is_of_first_release(metadata):  # it stays as it is unless the user asks
            return not self.settings.overwrite and not any(changed_files(self.folder, metadata))
        for name, content in setup.tokenizer_paths.items():
            if metadata["checksums"].get(name) != [checksum_of(content)]:
                return False
        if self.settings.overwrite:
            return not file_problems(self.folder, metadata, self.resources)
        return not any(changed_files(self.folder, metadata))

    def _earlier_metadata(self, output: Output) -> ExportMetadata | None:
        """Check that the folder may be written to, and return the metadata of the export that it holds, if any."""
        if output.claimed() & _OTHER_RESULTS or is_dataset(self.folder):
            raise UsageError(f"{self.folder} holds another of tokpipe's results. Give the export a folder of its own.")
        output.adopt(METADATA_FILE, FORMAT, [METADATA_FILE])
        output.refuse_foreign([METADATA_FILE])
        if not is_export(self.folder):
            return None
        try:
            metadata = read_metadata(self.folder)
        except InputError:
            if self.settings.overwrite:
                return None
            raise
        output.adopt(METADATA_FILE, FORMAT, metadata["sizes"])
        return metadata

    def _export(self, output: Output, setup: _Setup) -> ExportMetadata:
        """Write every file out of sight, then put them in the place of any earlier export."""
        census = take_census(self.dataset, setup.manifest, self.settings, self.resources)
        # The other names are not known yet, but a refusal of these need not wait for the work to be done.
        output.refuse_foreign([*setup.tokenizer_paths, setup.format.file_name.format(split=TRAIN, number=0)])

        setup.format.load_kernels()
        exporter = SplitExporter(census, setup.format, self.settings.shuffle, output, self.resources)
        splits = {split: exporter.export(split) for split in SPLITS}
        if not splits[TRAIN]["files"]:
            raise UsageError(
                "Nothing is left to train on. Check --only-lang, --tokens, --validation and --length. "
                + _WHOLE_DOCUMENTS
            )
        staged = exporter.staged
        for name, content in setup.tokenizer_paths.items():
            staged[name] = Staged(output.stage(content), [checksum_of(content)])
        metadata = ExportMetadata(
            format=FORMAT,
            format_version=BEST_FIT_VERSION if self.settings.pack == BEST_FIT else FIRST_VERSION,
            tokpipe=__version__,
            recipe=setup.recipe,
            dataset=setup.manifest.content_digest(),
            source_root=setup.manifest.root,
            tokenizer_name=setup.format.tokenizer_name,
            dtype=setup.format.dtype.name,
            languages=census.languages(),
            splits=splits,
            sizes={name: file.path.stat().st_size for name, file in staged.items()},
            tokenizer=setup.manifest.tokenizer,
            bos_id=setup.manifest.recipe["bos_id"],
            eos_id=setup.manifest.recipe["eos_id"],
            checksums={name: file.checksums for name, file in staged.items()},
        )
        paths = {name: file.path for name, file in staged.items()}
        paths[METADATA_FILE] = output.stage(metadata_bytes(metadata))  # last, since it vouches for the others
        output.replace_all(paths)
        return metadata

    def _log_outcome(self, metadata: ExportMetadata, setup: _Setup, is_written: bool) -> None:
        log_splits(metadata, setup.format)
        wants_validation = self.settings.validation > 0 or setup.format.trainer_needs_validation
        if wants_validation and not metadata["splits"][VAL]["files"]:
            log.warning("There is no validation file. For one, give --validation a larger share. %s", _WHOLE_DOCUMENTS)
        if self.settings.mix and self.settings.shuffle is None:
            log.warning("The languages stand in the dataset's order. --shuffle SEED would interleave them.")
        warn_of_stale_caches(self.folder, metadata, setup.format)
        if flaw := self._flaw_of_earlier_release(metadata, setup):
            log.warning("An earlier release wrote %s, and %s. --overwrite writes it anew.", self.folder, flaw)
            log.info("Export: %s (kept)", self.folder)
            return
        log.info("Export: %s%s. To train on it:", self.folder, "" if is_written else " (up to date)")
        for line in instructions(self.folder, metadata, setup.format, setup.tokenizer, setup.marks):
            log.info("%s", line)

    def _flaw_of_earlier_release(self, metadata: ExportMetadata, setup: _Setup) -> str | None:
        if not is_of_first_release(metadata):
            return None
        if setup.format.about_rows:
            return "it has no card for load_dataset, and any padding would be trained on"
        if not has_marks_of(self.folder / TOKENIZER, setup.tokenizer_files):
            return "its tokenizer does not give transformers the documents' BOS and EOS"
        return None

    def _summary(self, metadata: ExportMetadata, is_written: bool) -> dict[str, Any]:
        return {
            "output": plain_text(self.folder),
            "format": self.settings.format,
            "written": is_written,
            "dtype": metadata["dtype"],
            "languages": metadata["languages"],
            **split_summaries(metadata),
        }


def _publish_card(output: Output, metadata: ExportMetadata, setup: _Setup) -> None:
    if setup.format.about_rows and not is_of_first_release(metadata):
        publish_card(output, export_card(metadata, setup.format.about_rows, setup.tokenizer, setup.marks))
    else:
        remove_card(output)
