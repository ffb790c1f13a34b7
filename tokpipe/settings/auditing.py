"""The settings of an audit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tokpipe.errors import UsageError
from tokpipe.settings.fields import FLAG, Kind, Settings, integer, path, setting, text, unknown_name
from tokpipe.settings.verbs import LARGEST_VOCABULARY, WordCounting

METRICS = (
    *("tokens_per_word", "fertility", "continued_words", "single_token_retention"),
    *("bytes_per_token", "characters_per_token", "partial_tokens", "unknown_rate", "round_trip"),
    *("renyi_efficiency", "vocabulary_use", "length_p50", "length_p90", "length_p99", "premium", "gini"),
)
BY_LINE = "line"


class Limit(NamedTuple):
    metric: str
    lang: str | None
    value: float


def _limits(given: Any) -> tuple[Limit, ...]:
    """From texts such as fertility:en=1.5, or a mapping from what stands before the = to the number."""
    try:
        listed = [given] if isinstance(given, str | int | float) else given
        items = [f"{key}={value}" for key, value in given.items()] if isinstance(given, Mapping) else listed
        return tuple(item if isinstance(item, Limit) else _limit(str(item)) for item in items)
    except (ValueError, TypeError):
        raise ValueError("limits such as fertility=2, premium:hi=3 or unknown_rate=1%") from None


def _limit(item: str) -> Limit:
    name, _, number = item.rpartition("=")
    metric, _, lang = (name or METRICS[0]).partition(":")
    value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    if metric not in METRICS:
        raise UsageError(unknown_name(metric, METRICS, "metric"))
    if not 0 <= value < math.inf:
        raise ValueError
    return Limit(metric, lang or None, value)


LIMITS = Kind("METRIC[:LANG]=N", _limits, repeatable=True)


@dataclass(frozen=True)
class Auditing(WordCounting):
    align: str | None = setting(text("FIELD|line"), "Field that translations share, or their line numbers.", None)
    reference: str | None = setting(text("LANG"), "Language that the others' premium is measured against.", None)
    baselines: bool = setting(FLAG, "Add rows for bytes, characters and whole words.", False)
    context_window: int = setting(integer(1, 10**9), "Tokens in a context window.", 8192)
    model_width: int = setting(integer(1, 10**6), "For the embedding parameters beside each vocabulary size.", 2048)
    curve_size: tuple[int, ...] = setting(
        replace(integer(256, LARGEST_VOCABULARY), many=True), "A size to add to the vocabulary curve; repeatable.", ()
    )

    def check(self) -> None:
        if self.align and not self.reference:
            raise UsageError("--align needs --reference, the language to compare with.")

    @property
    def aligned_by(self) -> str | None:
        return self.reference and (self.align or BY_LINE)


@dataclass(frozen=True)
class Thresholds(Settings):
    max: tuple[Limit, ...] = setting(LIMITS, "Exit 4 if a metric is higher; repeatable.", ())
    max_drift: tuple[Limit, ...] = setting(LIMITS, "Exit 4 if it has changed by more, such as 5%; repeatable.", ())
    compare_to: str | None = setting(path("REPORT"), "The earlier report.json, or its folder, for --max-drift.", None)

    def check(self) -> None:
        if bool(self.max_drift) != bool(self.compare_to):
            raise UsageError("--max-drift and --compare-to go together. Give both.")
