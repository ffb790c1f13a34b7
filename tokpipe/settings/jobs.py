"""The keys that only a job file has, as they tie its sections together."""

import re
from dataclasses import dataclass
from typing import Any

from tokpipe.settings.corpus import Corpora
from tokpipe.settings.datasets import keep_setting
from tokpipe.settings.fields import Settings, setting
from tokpipe.settings.kinds import WEIGHTS, Kind, path


def _parse_name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\w[\w.-]{0,59}", value):
        raise ValueError("a folder's name of up to 60 letters, digits, dots, dashes and underscores")
    return value


@dataclass(frozen=True)
class CorpusTable(Settings):
    """What a job says of a corpus, beside how to read it."""

    name: str | None = setting(Kind("NAME", _parse_name), "Of the corpus, and of its dataset's folder.", None)
    keep: tuple[str, ...] = keep_setting()


@dataclass(frozen=True)
class TrainingMix(Settings):
    """How much each of a job's corpora counts for in its tokenizer."""

    mix: tuple[tuple[str, float], ...] = setting(WEIGHTS, "Train on these corpora, in these ratios.", ())

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.mix)

    def chosen(self, corpora: Corpora) -> Corpora:
        """Return the corpora that the mix names, or all if there is no mix."""
        return {name: corpus for name, corpus in corpora.items() if name in self.weights or not self.mix}


@dataclass(frozen=True)
class ExportSource(Settings):
    """The datasets that a job's export is made from."""

    dataset: tuple[str, ...] = setting(path("DATASET", many=True), "Default: those that the job encodes.", ())
