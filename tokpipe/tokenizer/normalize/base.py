"""The interface of a normalizer."""

from abc import ABC, abstractmethod

from tokpipe.tokenizer.stretches import Stretches


class Normalizer(ABC):
    """The first stage of a tokenizer."""

    @property
    def is_lossless(self) -> bool:
        """Whether it leaves every text as it is."""
        return False

    @abstractmethod
    def normalize(self, text: Stretches) -> Stretches:
        """Return a normalized stretch for each given one. The given buffer must not be written to."""

    def normalize_string(self, text: str) -> str:
        return self.normalize(Stretches.from_string(text)).as_string()
