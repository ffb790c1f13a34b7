"""The two things that make a tokenizer look better than it is: text that it loses, and text that it was trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tokpipe.audit.measuring.dataset_input import DatasetInput
from tokpipe.audit.measuring.documents import AuditInput
from tokpipe.audit.measuring.losses import measure_losses
from tokpipe.audit.measuring.seen import measure_seen
from tokpipe.audit.measuring.shares import Share, Shares, sum_by_language
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.tokenizer.training_record import TrainingRecord


class Checks(NamedTuple):
    """What was found for one tokenizer. The fields are named as the report's columns."""

    characters_lost: Shares
    seen_in_training: Shares

    def filled_from(self, stored: dict[str, Any]) -> "Checks":
        """Return these with what is unknown taken from `stored`, which is the JSON of earlier ones."""
        return Checks(*(_filled(shares, stored.get(name, {})) for name, shares in self._asdict().items()))


def check_text(
    text: AuditInput,
    counted: TokenCounts,
    subjects: list[Subject],
    records: list[TrainingRecord | None],
    source: AuditInput | None = None,
) -> list[Checks]:
    """Return the checks of each tokenizer, given its record. `source` is the corpus behind a dataset, if at hand."""
    losses = measure_losses(text, counted, subjects, source)
    checks = list(map(Checks, losses, measure_seen(text, counted, subjects, records)))
    if isinstance(text, DatasetInput):
        for subject in subjects:
            if subject.tokenizer and subject.tokenizer.fingerprint == text.tokenizer.fingerprint:
                checks[subject.number] = checks[subject.number].filled_from(text.earlier_checks)
    return checks


def combined_checks(of_inputs: Sequence[list[Checks]]) -> list[Checks]:
    """Return each tokenizer's checks on several inputs together."""
    return [
        Checks(
            characters_lost=sum_by_language(one.characters_lost for one in of_tokenizer),
            seen_in_training=sum_by_language(one.seen_in_training for one in of_tokenizer),
        )
        for of_tokenizer in zip(*of_inputs, strict=True)
    ]


def _filled(shares: Shares, stored: dict[str, list[float] | None]) -> Shares:
    earlier = {lang: Share(*numbers) for lang, numbers in stored.items() if numbers}
    return {lang: share or earlier.get(lang) for lang, share in shares.items()}
