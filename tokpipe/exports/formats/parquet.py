"""What the formats for Hugging Face's `datasets` share: Parquet files with a list of ids in each row."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.parquet.pages import load_kernels as load_page_kernels
from tokpipe.dataset.parquet.reader import Reader
from tokpipe.exports.formats.base import Finished, Format, quoted
from tokpipe.exports.split_names import SPLIT_NAMES, TRAIN, VAL

ROW_GROUP_TOKENS = 1 << 21
LABELS = "labels"
LABEL_DTYPE = np.dtype("<i4")
IGNORED_LABEL = -100  # which PyTorch's loss passes over


class ParquetFormat(Format):
    """Numbered files, and a card that makes them the splits of a dataset."""

    file_name = "{split}_{number:05}.parquet"

    @property
    def value_types(self) -> dict[str, DTypeLike]:
        """The type of the values in each column's lists, with the ids first."""
        raise NotImplementedError

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: pa.list_(pa.from_numpy_dtype(dtype)) for name, dtype in self.value_types.items()})

    def load_kernels(self) -> None:
        load_page_kernels(self.schema)

    @classmethod
    def read_ids(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        rows = Reader(file)
        found = []
        group_start = 0
        for group in range(rows.num_row_groups):
            count = rows.metadata.row_group(group).column(0).num_values  # of ids, as no row is empty
            if group_start < stop and start < group_start + count:
                ids = flat_values(rows.column(group, INPUT_IDS))
                found.append(ids[max(0, start - group_start) : stop - group_start])
            group_start += count
        return np.concatenate(found)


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
