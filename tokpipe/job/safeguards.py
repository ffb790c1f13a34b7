"""What a run of a job refuses before it trains, since [encode] would go wrong afterwards."""

from tokpipe import verbs
from tokpipe.errors import UsageError
from tokpipe.job.sections import Section
from tokpipe.settings import Training
from tokpipe.settings.access import plain_text
from tokpipe.settings.training import WORDPIECE


def refuse_dataset_as_parent(output: str) -> None:
    """Refuse to put datasets inside another, which would go on looking like the result."""
    if verbs.holds_dataset(output):
        raise UsageError(
            f"{plain_text(output)} is a dataset, and each named corpus is to get a folder in it. Choose another "
            "output for [encode]. To keep the dataset's shards, move it there, under its corpus's name."
        )


def refuse_lacking_eos_or_bos(training: Training, encode: Section) -> None:
    """Refuse, before it is trained, a tokenizer that would lack the EOS or BOS that [encode] needs."""
    if training.extend:  # the base may have them
        return
    special = training.special_tokens
    has_eos = training.model == WORDPIECE or verbs.known_eos(special) is not None  # WordPiece ends with [SEP]
    if encode["eos"] is None and not has_eos:
        raise UsageError("No special token in [train] is a known EOS. Set eos in [encode] (--eos) to one, or to none.")
    for key in ("eos", "bos"):
        token = encode[key]
        if token in (None, "none", *special):
            continue
        if len(token.encode()) > 1:  # a single byte may well be an ordinary token
            raise UsageError(f"{key} in [encode] is {token!r}, which is not among special in [train]. Add it there.")
