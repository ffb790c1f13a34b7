"""Which documents go into which split of an export, and how often."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.seeds import random_keys

TRAIN = "train"
VAL = "val"
SPLITS = (TRAIN, VAL)
SPLIT_NAMES = {TRAIN: "train", VAL: "validation"}  # as Hugging Face's `datasets` has them
SELECTION_COLUMNS = ["lang", "tokens", "text_hash"]  # all that a selection needs of a shard
_DRAW_SEED = 1  # keeps these keys apart from a shuffle's, where the user gives both the same seed


class Quota(NamedTuple):
    """How much of a language is trained on: every document `epochs` times, and once more if its key is low enough."""

    epochs: int = 0
    key_bound: int = 0


class Candidates(NamedTuple):
    """Consecutive documents, as a selection sees them. Each array has a value for each document."""

    langs: list[str]  # the distinct labels
    lang_codes: NDArray[np.int32]  # places in `langs`
    tokens: NDArray[np.int64]
    keys: NDArray[np.int64]  # random numbers, by which a share of a language is drawn
    in_val: NDArray[np.bool_]
    in_train: NDArray[np.bool_]  # whether it may be trained on; its language's quota says how often it is


@dataclass(frozen=True)
class Selection:
    """A rule that decides on each document by itself, so that any worker can apply it to any rows."""

    validation: float  # the share that is held out
    seed: int
    quotas: dict[str, Quota]  # by language; others are left out

    def candidates(self, table: pa.Table, first_document: int) -> Candidates:
        """Assign the rows of a shard to the splits. `first_document` is the first row's number in the dataset."""
        coded = table["lang"].combine_chunks().dictionary_encode()
        langs = coded.dictionary.to_pylist()
        lang_codes = coded.indices.to_numpy()
        tokens = table["tokens"].to_numpy().astype(np.int64)
        is_wanted_lang = np.array([lang in self.quotas for lang in langs], bool)
        is_wanted = is_wanted_lang[lang_codes] & (tokens > 0)
        is_held_out = table["text_hash"].to_numpy() < np.uint64(self.validation * 2**64)
        return Candidates(
            langs,
            lang_codes,
            tokens,
            keys=random_keys(first_document, len(table), self.seed, _DRAW_SEED),
            in_val=is_wanted & is_held_out,
            in_train=is_wanted & ~is_held_out,
        )

    def copies(self, candidates: Candidates, split: str) -> NDArray[np.int64]:
        """Return how many times each document occurs in a split."""
        if split == VAL:
            return candidates.in_val.astype(np.int64)
        quotas = [self.quotas.get(lang, Quota()) for lang in candidates.langs]
        epochs = np.array([quota.epochs for quota in quotas])[candidates.lang_codes]
        key_bounds = np.array([quota.key_bound for quota in quotas])[candidates.lang_codes]
        is_drawn = candidates.keys < key_bounds
        return np.where(candidates.in_train, epochs + is_drawn, 0)
