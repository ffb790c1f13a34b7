"""The values that training works with. --classic has none of the defaults, but takes what is given."""

from tokpipe.settings import Training
from tokpipe.settings.sizes import KB
from tokpipe.settings.training import HOLDOUT, LONGEST_TOKEN, MEMORY, TEMPERATURE, default_read_budget

# Unless --holdout is given, no language has more than this held out, and a tiny one has nothing.
MOST_HELD_OUT = 100 * KB
TINY_BYTES = 500 * KB
TINY_DOCUMENTS = 100


def temperature(settings: Training) -> float:
    """Return the temperature of the language balance. At 1, each language keeps its share of the corpus."""
    return settings.or_default(settings.temperature, TEMPERATURE) or 1


def holdout_share(settings: Training) -> float:
    """Return the share of each language to hold out of the sample."""
    return settings.or_default(settings.holdout, HOLDOUT) or 0


def longest_token(settings: Training) -> int | None:
    """Return the most bytes that a learned token may have, or None for no limit."""
    longest: int | None = settings.or_default(settings.max_token_length, LONGEST_TOKEN)
    return longest


def max_memory(settings: Training) -> int | None:
    """Return the memory past which rare words are dropped, or None for no limit."""
    limit: int | None = settings.or_default(settings.max_memory, MEMORY)
    return limit


def uses_filter(settings: Training) -> bool:
    """Tell whether repeats and junk are left out of the sample."""
    return settings.filter and not settings.classic


def keeps_whole_characters(settings: Training) -> bool:
    """Tell whether learned tokens respect character boundaries."""
    return settings.whole_characters and not settings.classic


def read_budget(settings: Training) -> int:
    """Return the stored bytes that the sample may be drawn from."""
    return settings.read_budget or default_read_budget(settings.sample)
