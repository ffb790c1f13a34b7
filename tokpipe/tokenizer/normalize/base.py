"""The interface of a normalizer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from tokpipe.tokenizer.stretches import Stretches


class Normalizer(ABC):
    """The first stage of a tokenizer."""

    @property
    def is_lossless(self) -> bool:
        """Whether it leaves every text as it is."""
        return False

    @property
    def keeps_every_character(self) -> bool:
        """Whether it is sure to change no more than the form or the case of characters."""
        return self.is_lossless

    @property
    def is_local(self) -> bool:
        """Whether a text may be cut before a blank or a punctuation mark, and each side be normalized alone."""
        return False

    @abstractmethod
    def normalize(self, text: Stretches) -> Stretches:
        """Return a normalized stretch for each given one, with origins if those have some.

        The given buffer must not be written to.
        """

    def normalize_string(self, text: str) -> str:
        return self.normalize(Stretches.from_string(text)).as_string()


@dataclass(frozen=True)
class Normalizers(Normalizer):
    """Several normalizers in turn."""

    steps: tuple[Normalizer, ...]

    @property
    def is_lossless(self) -> bool:
        return not self.steps

    def normalize(self, text: Stretches) -> Stretches:
        for step in self.steps:
            text = step.normalize(text)
        return text
