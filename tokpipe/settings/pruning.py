"""The settings of prune."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tokpipe.settings.fields import Settings, setting
from tokpipe.settings.kinds import SIZE_OR_ALL, integer
from tokpipe.settings.sizes import size_as_typed
from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.settings.training import MEMORY, Training


def _as_in_training(name: str) -> Any:
    """Declare a setting that train has too."""
    (theirs,) = (field for field in dataclasses.fields(Training) if field.name == name)
    return dataclasses.field(default=theirs.default, metadata=theirs.metadata, kw_only=True)


@dataclass(frozen=True)
class Pruning(Settings):
    """The settings of prune."""

    heading = "Pruning"

    vocab_size: int = setting(integer(0, LARGEST_VOCABULARY), "Entries to keep in all, special tokens included.")
    sample: int = _as_in_training("sample")
    read_budget: int | None = _as_in_training("read_budget")
    seed: int = _as_in_training("seed")
    temperature: float | None = _as_in_training("temperature")
    lang_weight: tuple[tuple[str, float], ...] = _as_in_training("lang_weight")
    filter: bool = _as_in_training("filter")
    holdout: float | None = _as_in_training("holdout")
    max_memory: int | None = setting(
        SIZE_OR_ALL, f"For the words; past it, rare ones are dropped. Default: {size_as_typed(MEMORY)}.", None
    )
    retrain: bool = _as_in_training("retrain")

    def for_sampling(self) -> Training:
        """Return the settings under which train draws the same sample. Its vocabulary's size plays no part in that."""
        return Training.pick(vars(self) | {"vocab_size": LARGEST_VOCABULARY})
