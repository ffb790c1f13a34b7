"""Holding a vocabulary to --vocab-size."""

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Training
from tokpipe.settings.sizes import ALL
from tokpipe.tokenizer import Tokenizer


def room_left(settings: Training, fixed: int) -> int:
    """Return how many entries can be learned beside so many fixed ones."""
    if settings.vocab_size < fixed:
        raise UsageError(f"--vocab-size is the total, so it must be at least {fixed:,}.")
    return settings.vocab_size - fixed


def warn_if_short(tokenizer: Tokenizer, settings: Training, ran_out_of: str) -> None:
    if tokenizer.vocab_size < settings.vocab_size:
        is_limit = {
            "a lower --min-count": settings.min_count > 1,
            "a higher --max-token-length": settings.max_token_length is not None,
            "a higher --max-memory": bool(settings.max_memory) and settings.max_memory != ALL,
        }
        remedies = ["More text", *(remedy for remedy, applies in is_limit.items() if applies)]
        log.warning(
            "The sample ran out of %s, so there are %s entries, not %s. %s would fill them.",
            ran_out_of,
            f"{tokenizer.vocab_size:,}",
            f"{settings.vocab_size:,}",
            " or ".join(remedies),
        )
