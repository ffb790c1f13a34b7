"""The settings of count."""

from dataclasses import dataclass

from tokpipe.errors import UsageError
from tokpipe.settings.datasets import allow_special_setting, bos_setting, eos_setting
from tokpipe.settings.fields import Settings, setting
from tokpipe.settings.kinds import SEED, SIZE_OR_ALL
from tokpipe.settings.training import read_budget_setting


@dataclass(frozen=True)
class Counting(Settings):
    """The settings of count."""

    heading = "Counting"

    eos: str | None = eos_setting()
    bos: str | None = bos_setting()
    allow_special: bool = allow_special_setting()
    sample: int | None = setting(
        SIZE_OR_ALL, "Encode only about this much text, and estimate the tokens and the dataset's size.", None
    )
    read_budget: int | None = read_budget_setting()
    seed: int = setting(SEED, "Seed of the sample.", 0)

    def check(self) -> None:
        if self.read_budget and not self.sample:
            raise UsageError("--read-budget needs --sample, as an exact count reads everything. Give both.")
