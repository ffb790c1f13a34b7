"""The split that a new tokenizer cuts text into words with."""

import contextlib
import re
from collections.abc import Iterator

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Training
from tokpipe.settings.training import DEFAULT_SPLIT
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.errors import RefusedByLibraryError
from tokpipe.tokenizer.pretokenize import splits

_DIGITS = {"single": 1, "left": 3, "right": -3}  # --digits, as `Split.digits` has it
_PLUS_AFTER_COUNT = re.compile(r"\d\}\+")  # as in {1,3}+


def word_split(settings: Training) -> splits.Split | splits.Pattern:
    """Return the split that --split and --digits ask for."""
    split = splits.choose(settings.split or DEFAULT_SPLIT, "tokenizers")
    if not settings.digits:
        return split
    digits = _DIGITS[settings.digits]
    if settings.split == splits.WITH_JOINERS:
        return splits.o200k_with_joiners("tokenizers", digits)
    if isinstance(split, splits.Pattern):
        raise UsageError("--digits cannot change a pattern of your own. Put the rule into the pattern.")
    return split._replace(digits=digits)


def phrase_split(settings: Training) -> splits.Split:
    """Return SuperBPE's split, with the word split's rule for digits if that is known."""
    split = word_split(settings)
    if isinstance(split, splits.Split):
        return splits.PHRASES._replace(digits=split.digits)
    if settings.digits:
        return splits.PHRASES._replace(digits=_DIGITS[settings.digits])
    return splits.PHRASES


@contextlib.contextmanager
def blaming_the_split() -> Iterator[None]:
    """Turn a library's refusal of a new tokenizer into an error about --split, the only part that it can refuse."""
    try:
        yield
    except RefusedByLibraryError as error:
        raise UsageError(f"--split {error}. Mend the pattern.") from None


def warn_of_splitting(settings: Training, untrained: Tokenizer) -> None:
    """Say what a user may not expect of --normalize, or of their own pattern."""
    if settings.normalize:
        log.warning("--normalize %s loses text: decoding will not give it back.", ", ".join(settings.normalize))
    split = word_split(settings)
    if isinstance(split, splits.Pattern) and not settings.extend:
        if lacking := engine_of(untrained).unsupported:
            log.info("Splitting with the regex engine of %s, as --split is %s", untrained.engine, lacking)
        if _PLUS_AFTER_COUNT.search(split.text):
            log.warning("In a tokenizer.json {1,3}+ repeats, and is not possessive as in tiktoken. Check --split.")
