"""What the formats for Hugging Face's `datasets` share: Parquet files with a list of ids in each row."""

from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.layout import INPUT_IDS, LOSS_MASK
from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.parquet.pages import load_kernels as load_page_kernels
from tokpipe.dataset.parquet.reader import Reader
from tokpipe.exports.excerpts import TokenBatch
from tokpipe.exports.formats.base import Finished, Format, quoted
from tokpipe.exports.split_names import SPLIT_NAMES, TRAIN, VAL

ROW_GROUP_TOKENS = 1 << 21
LABELS = "labels"
LABEL_DTYPE = np.dtype("<i4")
IGNORED_LABEL = -100  # which PyTorch's loss passes over


class ParquetFormat(Format):
    """Numbered files, and a card that makes them the splits of a dataset."""

    file_name = "{split}_{number:05}.parquet"
    carries_mask = True

    @property
    def value_types(self) -> dict[str, DTypeLike]:
        """The type of the values in each column's lists, with the ids first."""
        raise NotImplementedError

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: pa.list_(pa.from_numpy_dtype(dtype)) for name, dtype in self.value_types.items()})

    def tokens_of(self, batch: TokenBatch) -> "Tokens":
        return Tokens(self.ids_of(batch), batch.columns.get(LOSS_MASK))

    def load_kernels(self) -> None:
        load_page_kernels(self.schema)

    @classmethod
    def read_ids(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return _read_values(file, INPUT_IDS, start, stop)

    @classmethod
    def read_mask(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.asarray(_read_values(file, LABELS, start, stop) != IGNORED_LABEL, dtype)


def _read_values(file: BinaryIO, column: str, start: int, stop: int) -> NDArray[Any]:
    rows = Reader(file)
    found = []
    group_start = 0
    for group in range(rows.num_row_groups):
        count = rows.metadata.row_group(group).column(0).num_values  # of ids, as no row is empty
        if group_start < stop and start < group_start + count:
            values = flat_values(rows.column(group, column))
            found.append(values[max(0, start - group_start) : stop - group_start])
        group_start += count
    return np.concatenate(found)


class Tokens(NamedTuple):
    """Consecutive tokens of a file."""

    ids: NDArray[Any]
    mask: NDArray[Any] | None  # without one, all are trained on

    @classmethod
    def joined(cls, several: Sequence["Tokens"]) -> "Tokens":
        masks = [one.mask for one in several if one.mask is not None]
        return cls(np.concatenate([one.ids for one in several]), np.concatenate(masks) if masks else None)

    def between(self, start: int, end: int) -> "Tokens":
        return Tokens(self.ids[start:end], None if self.mask is None else self.mask[start:end])

    def labels(self) -> NDArray[Any]:
        labels = self.ids.astype(LABEL_DTYPE)
        if self.mask is not None:
            labels[self.mask == 0] = IGNORED_LABEL
        return labels


def loading_lines(export: Finished) -> list[str]:
    """Return the Python that loads an export as `data` and its tokenizer as `tokenizer`."""
    lines = [
        f"data = datasets.load_dataset({quoted(export.folder)})",
        f"tokenizer = transformers.AutoTokenizer.from_pretrained({quoted(export.path(TOKENIZER))})",
    ]
    if not export.has_pad_token:
        # Any id will do, as a collator masks what it pads.
        lines.append(f"tokenizer.pad_token_id = {export.marks.eos_id or 0}")
    return [*lines, f"# The model needs a vocab_size of at least {export.vocab_size}."]


def dataset_arguments(export: Finished) -> str:
    """Return the arguments that give a trainer the splits of `data`."""
    arguments = f'train_dataset=data["{SPLIT_NAMES[TRAIN]}"]'
    if export.files[VAL]:
        arguments += f', eval_dataset=data["{SPLIT_NAMES[VAL]}"]'
    return arguments


def trl_lines(export: Finished) -> list[str]:
    return [
        "# TRL. Any max_length would cut the rows.",
        "args = trl.SFTConfig(max_length=None)",
        f"trainer = trl.SFTTrainer(model, args, processing_class=tokenizer, {dataset_arguments(export)})",
    ]
