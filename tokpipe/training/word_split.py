"""The split that a new tokenizer cuts text into words with."""

from tokpipe.errors import UsageError
from tokpipe.settings import Training
from tokpipe.settings.training import DEFAULT_SPLIT
from tokpipe.tokenizer.pretokenize import splits

_DIGITS = {"single": 1, "left": 3, "right": -3}  # --digits, as `Split.digits` has it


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
