"""Exporting a split: putting its documents in order, and having the workers write its files."""

import functools
import itertools
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from tokpipe.errors import InputError
from tokpipe.exports.census import Census
from tokpipe.exports.checksums import Staged
from tokpipe.exports.formats.base import DataFile, Format
from tokpipe.exports.index import index_name
from tokpipe.exports.metadata import DataFileMetadata, IndexFileMetadata, SplitMetadata
from tokpipe.exports.portions import Portion, Reading, in_dataset_order
from tokpipe.exports.shuffle import shuffled
from tokpipe.exports.split_names import VAL
from tokpipe.exports.stretches import Stretch, cut_stretches, dropped_with, file_bounds, last_stretch, portion_bounds
from tokpipe.exports.writing import CompanionTask, WrittenStretch, write_companion, write_stretch
from tokpipe.log import some
from tokpipe.settings import Resources
from tokpipe.storage.locations import Url
from tokpipe.storage.output import Output
from tokpipe.storage.transfers import LARGEST_OBJECT, too_large
from tokpipe.workers.executor import map_tasks


@dataclass(frozen=True)
class SplitExporter:
    """Writes splits to the output's scratch folder, from where the caller publishes them."""

    census: Census
    format: Format
    index_schema: pa.Schema
    kept_schema: pa.Schema
    shuffle_seed: int | None
    output: Output
    resources: Resources
    staged: dict[str, Staged] = field(default_factory=dict)  # the files so far, by the names that they will have

    def export(self, split: str, dataset: str | None = None) -> SplitMetadata:
        """Add a split's files to `staged`, and return what export.json says of them.

        With `dataset`, the split repeats that one's share of the validation split.
        """
        reading = Reading(self.census.selection, self.shuffle_seed or 0, self.kept_schema, self.format.has_mask)
        portions = in_dataset_order(self.census, reading, split if dataset is None else VAL, dataset)
        if self.shuffle_seed is not None:
            portions = shuffled(portions, self.output, self.resources)
        tokens = sum(portion.tokens for portion in portions)
        dropped = tokens % self.format.row_length if self.format.drops_short_row else 0
        if dropped and dataset is None:
            self._subtract(split, last_stretch(portions, dropped))
        tokens -= dropped

        written = self._write(split, self._cut(portions, tokens))
        if sum(stretch.tokens for stretch in written) != tokens:
            folders = some(sorted({str(shard.folder) for shard in self.census.shards}))
            raise InputError(f"The shards of {folders} do not hold the tokens that they list. Run tokpipe verify.")
        return SplitMetadata(
            documents=sum(stretch.documents for stretch in written),
            tokens=tokens,
            padded=-tokens % self.format.row_length + sum(stretch.padded for stretch in written),
            dropped=dropped,
            files=self._stage_data_files(split, written),
            index=self._stage_index_files(split, written),
        )

    def _subtract(self, split: str, short_row: Stretch) -> None:
        """Take a split's last row, which the format drops, out of the census."""
        find_losses = functools.partial(dropped_with, self.census.columns)
        for _, dropped in map_tasks("Dropping the last row", find_losses, [short_row], self.resources):
            self.census.subtract(split, dropped)

    def _cut(self, portions: list[Portion], tokens: int) -> list[Stretch]:
        """Cut the first `tokens` of the portions into the workers' tasks."""
        if self.format.file_tokens:
            bounds = file_bounds(tokens, self.format.file_tokens, self.format.row_length)
            stretches = cut_stretches(portions, bounds)
        elif self._workers_can_share_a_file():
            stretches = cut_stretches(portions, portion_bounds(portions), shared_file=self.output.stage(b""))
        elif tokens:
            stretches = cut_stretches(portions, [0, tokens])
        else:
            stretches = []
        largest = max((stretch.tokens for stretch in stretches), default=0) * self.format.dtype.itemsize
        if isinstance(self.output.root, Url) and largest > LARGEST_OBJECT:
            raise too_large(self.output.root, largest)
        return stretches

    def _workers_can_share_a_file(self) -> bool:
        return isinstance(self.output.root, Path) and self.resources.executor == "local"

    def _write(self, split: str, stretches: list[Stretch]) -> list[WrittenStretch]:
        """Write the stretches and return them in order, without those that a long document before them left empty."""
        write = functools.partial(write_stretch, self.output, self.format, self.index_schema)
        sizes = [stretch.tokens for stretch in stretches]
        results = dict(map_tasks(f"Writing {split}", write, stretches, self.resources, sizes, "tokens"))
        return [results[number] for number in range(len(stretches)) if results[number].tokens]

    def _stage_data_files(self, split: str, written: list[WrittenStretch]) -> list[DataFileMetadata]:
        """Name the data files, and write their companions."""
        listed = []
        files = {}
        padded_before = 0
        for number, (path, group) in enumerate(itertools.groupby(written, lambda stretch: stretch.data_file)):
            stretches = list(group)
            name = self.format.file_name.format(split=split, number=number)
            self.staged[name] = Staged(path, [stretch.checksum for stretch in stretches])
            files[name] = DataFile(
                documents=sum(stretch.documents for stretch in stretches),
                tokens=sum(stretch.tokens for stretch in stretches),
                index_files=[stretch.index_file.path for stretch in stretches],
            )
            file = DataFileMetadata(file=name, offset=stretches[0].offset + padded_before, tokens=files[name].tokens)
            if mask_file := stretches[0].mask_file:
                file["mask_file"] = str(self.format.mask_file_name).format(split=split, number=number)
                self.staged[file["mask_file"]] = mask_file
            if padded := sum(stretch.padded for stretch in stretches):
                file["padded"] = padded
            listed.append(file)
            padded_before += padded
        self._stage_companions(split, files)
        return listed

    def _stage_companions(self, split: str, files: dict[str, DataFile]) -> None:
        tasks = []
        for name, file in files.items():
            stem = name.rpartition(".")[0]
            for suffix in self.format.companions():
                tasks.append(CompanionTask(stem + suffix, suffix, file))
        write = functools.partial(write_companion, self.output, self.format)
        companions = dict(map_tasks(f"Indexing {split}", write, tasks, self.resources))
        for number, task in enumerate(tasks):
            self.staged[task.name] = companions[number]

    def _stage_index_files(self, split: str, written: list[WrittenStretch]) -> list[IndexFileMetadata]:
        """Name the index files of the stretches in which a document starts."""
        listed: list[IndexFileMetadata] = []
        padded_before = 0
        for stretch in written:
            if stretch.documents:
                name = index_name(split, number=len(listed))
                self.staged[name] = stretch.index_file
                file = IndexFileMetadata(file=name, offset=stretch.offset + padded_before)
                if padded_before:
                    file["padded_before"] = padded_before
                listed.append(file)
            padded_before += stretch.padded
        return listed
