"""The export verb: select documents, put them in order, write them in parallel, and publish when all is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokpipe.dataset.card import publish_card, remove_card
from tokpipe.dataset.folder import MANIFEST, REPORT, REPORT_JSON, SHARDS, TOKENIZER
from tokpipe.dataset.manifest import is_dataset
from tokpipe.dataset.named import open_datasets
from tokpipe.dataset.stored_tokenizer import dataset_tokenizer, marks_of
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.bookkeeping import add_books, check_balance, is_plain
from tokpipe.exports.census import Census
from tokpipe.exports.checksums import Staged, checksum_of
from tokpipe.exports.choosing import Chooser
from tokpipe.exports.describe import contents, export_card
from tokpipe.exports.formats import FORMATS
from tokpipe.exports.formats.base import Format, Request
from tokpipe.exports.groups import check_by
from tokpipe.exports.handover import instructions, log_splits, warn_of_stale_caches
from tokpipe.exports.index import FINGERPRINT_FIELD, with_origins
from tokpipe.exports.inputs import Inputs
from tokpipe.exports.metadata import (
    FIRST_VERSION,
    FORMAT,
    METADATA_FILE,
    VERSION,
    VERSION_WITH_BOOKS,
    ExportMetadata,
    SplitMetadata,
    changed_files,
    is_export,
    is_of_first_release,
    read_metadata,
    source_root_of,
)
from tokpipe.exports.remarks import (
    log_books,
    nothing_to_train_on,
    removed_since,
    tell_of_lengths,
    warn_of_order,
    warn_of_shortfall,
    warn_of_validation,
)
from tokpipe.exports.sifting.earlier import EarlierExport, identities, open_earlier
from tokpipe.exports.split_names import SPLITS, TRAIN, validation_splits
from tokpipe.exports.splits import SplitExporter
from tokpipe.exports.verify import file_problems
from tokpipe.log import log
from tokpipe.settings import Resources
from tokpipe.settings.access import plain_text
from tokpipe.settings.exporting import BEST_FIT, CUT, LANG_COLUMN, Exporting
from tokpipe.settings.recipe import Recipe, differences, recipe_of
from tokpipe.storage.files import same_content
from tokpipe.storage.json_seals import seal_of
from tokpipe.storage.locations import Location, location, real_place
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

    inputs: Inputs
    earlier: list[EarlierExport]
    tokenizer: Tokenizer
    marks: Marks
    tokenizer_files: Files
    format: Format
    recipe: Recipe

    @property
    def tokenizer_paths(self) -> Files:
        """The tokenizer's files, by their names in the export."""
        return {f"{TOKENIZER}/{name}": content for name, content in self.tokenizer_files.items()}


@dataclass(frozen=True)
class ExportRun:
    """One export of some datasets into a folder."""

    datasets: Sequence[Location]
    folder: Location
    settings: Exporting
    resources: Resources

    def run(self) -> dict[str, Any]:
        """Export the datasets, unless the folder is up to date, and return the summary."""
        setup = self._set_up()
        output = Output(self.folder, Owner.EXPORT)
        with output.working():
            stored = self._stored_metadata(output)
            metadata = stored if stored and self._is_up_to_date(stored, setup) else self._export(output, setup)
            removed = removed_since(stored, metadata, self.folder) if stored else {}
            _publish_card(output, metadata, setup)
        is_written = metadata is not stored
        self._log_outcome(metadata, setup, is_written)
        return self._summary(metadata, is_written) | removed

    def _set_up(self) -> _Setup:
        inputs = Inputs(open_datasets(self.datasets))
        earlier_folders = [location(path) for path in self.settings.after]
        self._refuse_input_as_output(earlier_folders)
        tokenizer = dataset_tokenizer(inputs.lead.folder, inputs.lead.manifest)
        inputs.refuse_differences(engine_of(tokenizer).vocabulary)
        inputs.warn_of_other_templates()
        if self.settings.too_long and not inputs.with_masks:
            raise UsageError("--too-long is for conversations and pairs, and plain text is split. Leave it out.")
        check_by(self.settings.by, inputs.kept_schema.names)
        earlier = open_earlier(earlier_folders, inputs, tokenizer)
        marks = marks_of(inputs.lead.manifest)
        export_format = FORMATS[self.settings.format](
            Request(self.settings, self.folder, tokenizer, inputs.added, marks, has_mask=bool(inputs.with_masks))
        )
        recipe = recipe_of(self.settings) | {"tokenizer": tokenizer.fingerprint}
        if earlier:
            recipe["after"] = [one["name"] for one in identities(earlier)]
        tokenizer_files = portable_files(engine_of(tokenizer), marks)
        return _Setup(inputs, earlier, tokenizer, marks, tokenizer_files, export_format, recipe)

    def _refuse_input_as_output(self, earlier_folders: list[Location]) -> None:
        dataset_folders = [dataset / name for dataset in self.datasets for name in ("", SHARDS, TOKENIZER, REPORT)]
        if real_place(self.folder) in [real_place(folder) for folder in dataset_folders]:
            raise UsageError(f"{self.folder} belongs to the dataset. Give the export a folder of its own.")
        if real_place(self.folder) in [real_place(folder) for folder in earlier_folders]:
            raise UsageError(
                f"--after names {self.folder}, which this export would replace. Give it a folder of its own."
            )

    def _is_up_to_date(self, metadata: ExportMetadata, setup: _Setup) -> bool:
        """Return whether this run would only write the folder's export again. Refuse to replace another one unasked."""
        changes = differences(metadata["recipe"], setup.recipe, Exporting)
        if changes and not self.settings.overwrite:
            raise UsageError(
                f"{self.folder} was exported with other settings: {'; '.join(map(str, changes))}. It is unchanged. "
                "Choose another output folder, or give --overwrite to replace it."
            )
        return (
            not changes
            and _is_made_from(metadata, setup)
            and metadata["tokenizer_name"] == setup.format.tokenizer_name
            and self._has_its_files(metadata, setup)
        )

    def _has_its_files(self, metadata: ExportMetadata, setup: _Setup) -> bool:
        """Return whether an export's files are as they should be. Only --overwrite has all of them read for that."""
        if is_of_first_release(metadata):  # it stays as it is unless the user asks
            return not self.settings.overwrite and not any(changed_files(self.folder, metadata))
        for name, content in setup.tokenizer_paths.items():
            if metadata["checksums"].get(name) != [checksum_of(content)] or not same_content(
                self.folder / name, content
            ):
                return False
        if self.settings.overwrite:
            return not file_problems(self.folder, metadata, self.resources)
        return not any(changed_files(self.folder, metadata))

    def _stored_metadata(self, output: Output) -> ExportMetadata | None:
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
            log.warning("%s is damaged, so the export is written anew.", self.folder / METADATA_FILE)
            return None
        output.adopt(METADATA_FILE, FORMAT, metadata["sizes"])
        return metadata

    def _export(self, output: Output, setup: _Setup) -> ExportMetadata:
        """Write every file out of sight, then put them in the place of any earlier export."""
        inputs = setup.inputs
        # The other names are not known yet, but a refusal of these need not wait for the work to be done.
        output.refuse_foreign([*setup.tokenizer_paths, setup.format.file_name.format(split=TRAIN, number=0)])
        for earlier in setup.earlier:
            earlier.refuse_damage(self.resources)
        per_dataset = validation_splits(inputs.names) if self.settings.validation_per_dataset else {}
        census = Chooser(inputs, setup.earlier, self.settings, output, self.resources).take_census()
        has_books = not is_plain(inputs, self.settings)

        splits, staged = self._write_splits(census, per_dataset, has_books, output, setup)
        for name, content in setup.tokenizer_paths.items():
            staged[name] = Staged(output.stage(content), [checksum_of(content)])
        metadata = ExportMetadata(
            format=FORMAT,
            format_version=self._format_version(has_mask=setup.format.has_mask, has_books=has_books),
            tokpipe=__version__,
            recipe=setup.recipe,
            dataset=inputs.content_digest(),
            source_root=inputs.first.manifest.root,
            tokenizer_name=setup.format.tokenizer_name,
            dtype=setup.format.dtype.name,
            languages=census.table(LANG_COLUMN),
            splits=splits,
            sizes={name: file.path.stat().st_size for name, file in staged.items()},
            tokenizer=inputs.first.manifest.tokenizer,
            bos_id=inputs.added.bos_id,
            eos_id=None if self.settings.too_long == CUT else inputs.added.eos_id,
            checksums={name: file.checksums for name, file in staged.items()},
        )
        if has_books:
            add_books(metadata, census, inputs)
        if setup.format.has_mask:
            metadata["has_mask"] = True
        if setup.earlier:
            metadata["after"] = identities(setup.earlier)
        metadata["seal"] = seal_of(metadata)
        paths = {name: file.path for name, file in staged.items()}
        paths[METADATA_FILE] = output.stage(metadata_bytes(metadata))  # last, since it vouches for the others
        output.replace_all(paths)
        return metadata

    def _format_version(self, *, has_mask: bool, has_books: bool) -> int:
        """Return the oldest version that has all that the export needs."""
        if has_mask:
            return VERSION
        return VERSION_WITH_BOOKS if has_books or self.settings.pack == BEST_FIT else FIRST_VERSION

    def _write_splits(
        self, census: Census, per_dataset: dict[str, str], has_books: bool, output: Output, setup: _Setup
    ) -> tuple[dict[str, SplitMetadata], dict[str, Staged]]:
        """Stage the files of each split. `per_dataset` has the dataset of each further validation split."""
        kept_schema = setup.inputs.kept_schema
        index_schema = setup.format.index_schema
        if has_books:
            index_schema = with_origins(index_schema, kept_schema)
        if setup.format.has_mask:
            index_schema = index_schema.append(FINGERPRINT_FIELD)
        setup.format.load_kernels()
        exporter = SplitExporter(
            census, setup.format, index_schema, kept_schema, self.settings.shuffle, output, self.resources
        )
        splits = {split: exporter.export(split) for split in SPLITS}
        if not splits[TRAIN]["files"]:
            raise nothing_to_train_on(census)
        check_balance(census, splits, setup.inputs)
        for split, dataset in per_dataset.items():
            splits[split] = exporter.export(split, dataset)
        return splits, exporter.staged

    def _log_outcome(self, metadata: ExportMetadata, setup: _Setup, is_written: bool) -> None:
        log_books(metadata)
        log_splits(metadata, setup.format)
        warn_of_validation(metadata, self.settings, setup.format)
        warn_of_shortfall(metadata, self.settings)
        tell_of_lengths(metadata, self.settings)
        warn_of_order(metadata, self.settings)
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
            **contents(metadata),
        }


def _is_made_from(metadata: ExportMetadata, setup: _Setup) -> bool:
    """Return whether an export was made from these datasets and earlier exports, as they are now."""
    inputs = setup.inputs
    return (
        metadata["dataset"] == inputs.content_digest()
        and list(metadata.get("datasets", inputs.names)) == inputs.names
        and all(source_root_of(metadata, dataset.name) == dataset.manifest.root for dataset in inputs.datasets)
        and metadata.get("after", []) == identities(setup.earlier)
    )


def _publish_card(output: Output, metadata: ExportMetadata, setup: _Setup) -> None:
    if setup.format.about_rows and not is_of_first_release(metadata):
        publish_card(output, export_card(metadata, setup.format.about_rows, setup.tokenizer, setup.marks))
    else:
        remove_card(output)
