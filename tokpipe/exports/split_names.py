"""The names of an export's splits."""

import re

from tokpipe.errors import UsageError

TRAIN = "train"
VAL = "val"
SPLITS = (TRAIN, VAL)  # that every export has, and that hold each of its documents
SPLIT_NAMES = {TRAIN: "train", VAL: "validation"}  # as Hugging Face's `datasets` has them

# With an underscore, a trainer's pattern for the files of VAL would match these too.
_OF_ONE_DATASET = f"{VAL}-"


def validation_split_of(dataset: str) -> str:
    """Return the name of the split that repeats one dataset's share of VAL. It is safe in a path and in `datasets`."""
    return _OF_ONE_DATASET + re.sub(r"\W", "_", dataset)


def validation_splits(datasets: list[str]) -> dict[str, str]:
    """Return each dataset by the name of its validation split."""
    splits: dict[str, str] = {}
    for dataset in datasets:
        split = validation_split_of(dataset)
        if split in splits:
            raise UsageError(f"{splits[split]!r} and {dataset!r} would share the split {split}. Rename one of them.")
        splits[split] = dataset
    return splits


def hub_name(split: str) -> str:
    """Return the name that Hugging Face's `datasets` has for any split."""
    return SPLIT_NAMES.get(split) or f"{SPLIT_NAMES[VAL]}_{split.removeprefix(_OF_ONE_DATASET)}"
