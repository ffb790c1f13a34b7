"""The settings of a report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokpipe.errors import UsageError
from tokpipe.settings.fields import Settings, setting, unknown_name
from tokpipe.settings.kinds import FLAG, SEED, SIZE_OR_ALL, Kind, choice, integer, path, text
from tokpipe.settings.sizes import KB, MB, size_as_typed
from tokpipe.settings.tokenizers import LARGEST_VOCABULARY

# The metrics that a limit can be set on.
METRICS = (
    "tokens_per_word",
    "fertility",
    "continued_words",
    "single_token_retention",
    "bytes_per_token",
    "characters_per_token",
    "partial_tokens",
    "unknown_rate",
    "round_trip",
    "renyi_efficiency",
    "vocabulary_use",
    "length_p50",
    "length_p90",
    "length_p99",
    "premium",
    "gini",
    "characters_lost",
    "seen_in_training",
)
DEFAULT_METRIC = "tokens_per_word"
BY_LINE = "line"  # the value of --align for translations that share their line numbers

# The default word sample, in bytes.
SHARED_WORD_SAMPLE = 5 * MB  # for all languages together
LEAST_WORD_SAMPLE = 250 * KB  # for each language
COUNTED_WHOLE = MB  # a language of up to this size is not sampled, so that parallel test sets are counted exactly


class Limit(NamedTuple):
    """A limit on a metric, for one language or for all."""

    metric: str
    lang: str | None
    value: float


def _parse_limits(given: Any) -> tuple[Limit, ...]:
    """Parse texts such as fertility:en=1.5, or a mapping such as {"fertility:en": 1.5}."""
    if isinstance(given, Mapping):
        items: Any = [f"{key}={value}" for key, value in given.items()]
    elif isinstance(given, str | int | float):
        items = [given]
    else:
        items = given
    try:
        return tuple(_parse_limit(item) for item in items)
    except (ValueError, TypeError):
        raise ValueError("limits such as fertility=2, premium:hi=3 or unknown_rate=1%") from None


def _parse_limit(item: Any) -> Limit:
    if isinstance(item, Limit):
        return item
    name, _, number = str(item).rpartition("=")
    metric, _, lang = (name or DEFAULT_METRIC).partition(":")
    value = float(number.removesuffix("%"))
    if number.endswith("%"):
        value /= 100
    if metric not in METRICS:
        raise UsageError(unknown_name(metric, METRICS, "metric"))
    if not 0 <= value < math.inf:
        raise ValueError
    return Limit(metric, lang or None, value)


LIMITS = Kind("METRIC[:LANG]=N", _parse_limits, repeatable=True)


@dataclass(frozen=True)
class WordCounting(Settings):
    """How a report counts words. These are the only settings of the report that encode writes."""

    heading = "Report"

    words: str = setting(choice("icu", "whitespace"), "How the report finds words.", "icu")
    word_sample: int | None = setting(
        SIZE_OR_ALL,
        f"Text per language for word metrics. Default: {size_as_typed(SHARED_WORD_SAMPLE)} shared out, "
        f"at least {size_as_typed(LEAST_WORD_SAMPLE)}; all if up to {size_as_typed(COUNTED_WHOLE)}.",
        None,
    )
    seed: int = setting(SEED, "Seed of the word sample.", 0)


@dataclass(frozen=True)
class Auditing(WordCounting):
    """What a report measures."""

    align: str | None = setting(text("FIELD|line"), "Field that translations share, or their line numbers.", None)
    reference: str | None = setting(text("LANG"), "Language that the others' premium is measured against.", None)
    only_lang: tuple[str, ...] = setting(text("LABEL", many=True), "Measure only this language; repeatable.", ())
    baselines: bool = setting(FLAG, "Add rows for bytes, characters and whole words.", False)
    context_window: int = setting(integer(1, 10**9), "Tokens in a context window.", 8192)
    model_width: int = setting(integer(1, 10**6), "For the embedding parameters beside each vocabulary size.", 2048)
    curve_size: tuple[int, ...] = setting(
        integer(256, LARGEST_VOCABULARY, many=True), "A size to add to the vocabulary curve; repeatable.", ()
    )

    def check(self) -> None:
        if self.align and not self.reference:
            raise UsageError("--align needs --reference, the language to compare with.")

    @property
    def chosen_languages(self) -> tuple[str, ...]:
        """The languages of --only-lang, with the reference that they are compared with. Empty for all."""
        return (*self.only_lang, self.reference) if self.only_lang and self.reference else self.only_lang

    @property
    def aligned_by(self) -> str | None:
        """The field that pairs translations, or BY_LINE; None if the text is not parallel."""
        if not self.reference:
            return None
        return self.align or BY_LINE


@dataclass(frozen=True)
class Thresholds(Settings):
    """The limits that a report's metrics must keep."""

    heading = "Thresholds"

    max: tuple[Limit, ...] = setting(LIMITS, "Exit 4 if a metric is higher; repeatable.", ())
    max_drift: tuple[Limit, ...] = setting(LIMITS, "Exit 4 if it has changed by more, such as 5%; repeatable.", ())
    compare_to: str | None = setting(path("REPORT"), "The earlier report.json, or its folder, for --max-drift.", None)

    def check(self) -> None:
        if bool(self.max_drift) != bool(self.compare_to):
            raise UsageError("--max-drift and --compare-to go together. Give both.")
