"""Parquet files with a row for each document, in the three columns by which axolotl knows tokenized data."""

import contextlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.parquet.writer import Writable, Writer
from tokpipe.exports.formats.base import Finished, Request, WriteBatch, quoted
from tokpipe.exports.formats.parquet import (
    IGNORED_LABEL,
    LABEL_DTYPE,
    LABELS,
    ROW_GROUP_TOKENS,
    ParquetFormat,
    Tokens,
    dataset_arguments,
    loading_lines,
    trl_lines,
)
from tokpipe.exports.split_names import SPLIT_NAMES, TRAIN, VAL
from tokpipe.text.arrays import id_lists, slices_by_offset

_ATTENTION_MASK = "attention_mask"
_AXOLOTL_KEYS = {TRAIN: "datasets", VAL: "test_datasets"}


class HuggingFace(ParquetFormat):
    """Numbered files of whole documents."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        labels = (
            f"that are the ids, or {IGNORED_LABEL} where nothing is trained" if self.has_mask else "that equal the ids"
        )
        self.about_rows = f"A row is a document: its `input_ids`, an `attention_mask` of ones, and `labels` {labels}."

    @property
    def value_types(self) -> dict[str, DTypeLike]:
        return {INPUT_IDS: self.dtype, _ATTENTION_MASK: np.int8, LABELS: LABEL_DTYPE}

    @contextlib.contextmanager
    def writer(self, file: Writable, tokens: int) -> Iterator[WriteBatch]:
        rows = _DocumentWriter(file, self.schema)
        yield lambda batch: rows.add(self.tokens_of(batch), batch.document_starts)
        rows.finish()

    def instructions(self, export: Finished) -> list[str]:
        return [
            *loading_lines(export),
            *trl_lines(export),
            "# Or transformers' Trainer.",
            "collator = transformers.DataCollatorForSeq2Seq(tokenizer)",
            "args = transformers.TrainingArguments()",
            f"trainer = transformers.Trainer(model, args, collator, {dataset_arguments(export)})",
            "# Or axolotl, in YAML. It drops the rows that are longer than its sequence_len.",
            f"tokenizer_config: {quoted(export.path(TOKENIZER))}",
            *_axolotl_datasets(export),
        ]


def _axolotl_datasets(export: Finished) -> Iterator[str]:
    for split, key in _AXOLOTL_KEYS.items():
        if export.files[split]:
            yield f"{key}: [{{path: {quoted(export.folder)}, split: {SPLIT_NAMES[split]}, type: null}}]"


class _DocumentWriter:
    """Gathers documents, and writes them to one file in row groups of about ROW_GROUP_TOKENS."""

    def __init__(self, file: Writable, schema: pa.Schema) -> None:
        self._writer = Writer(file, schema)
        self._gathered: list[Tokens] = []  # that are not yet written
        self._starts: list[NDArray[np.int64]] = []  # of their documents, as places in all of those ids
        self._tokens = 0

    def add(self, tokens: Tokens, document_starts: NDArray[np.int64]) -> None:
        self._gathered.append(tokens)
        self._starts.append(document_starts + self._tokens)
        self._tokens += len(tokens.ids)
        if 2 * self._tokens >= ROW_GROUP_TOKENS:
            self._write_gathered()

    def finish(self) -> None:
        if self._tokens:
            self._write_gathered()
        self._writer.finish()

    def _write_gathered(self) -> None:
        gathered = Tokens.joined(self._gathered)
        all_bounds = np.append(np.concatenate(self._starts), self._tokens)
        for rows in slices_by_offset(all_bounds, ROW_GROUP_TOKENS):
            bounds = all_bounds[rows.start : rows.stop + 1]
            tokens = gathered.between(bounds[0], bounds[-1])
            values = {INPUT_IDS: tokens.ids, _ATTENTION_MASK: np.ones(len(tokens.ids), np.int8)}
            if tokens.mask is not None:
                values[LABELS] = tokens.labels()
            columns = {name: id_lists(column, bounds - bounds[0]) for name, column in values.items()}
            self._writer.write_group(pa.record_batch(columns), copies={} if LABELS in values else {LABELS: INPUT_IDS})
        self._gathered = []
        self._starts = []
        self._tokens = 0
