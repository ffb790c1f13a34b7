"""What the train verb asks of a model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.adaptation import Adaptation

if TYPE_CHECKING:  # these load kernels
    from tokpipe.training.memory import MemoryUse
    from tokpipe.training.sampling.sampler import Sampler


class Learned(NamedTuple):
    """A new tokenizer, and what training.json says of how it was learned."""

    tokenizer: Tokenizer
    sample: dict[str, Any]  # from `Sampler.describe`
    memory: "MemoryUse"
    model_fields: dict[str, Any]  # the keys that only this model adds
    adaptation: Adaptation | None = None  # if it was made from another tokenizer


class Trainer(Protocol):
    """Learns one kind of model."""

    def __init__(self, settings: Training) -> None:
        """Refuse settings that the model cannot follow.

        A run that keeps its tokenizer makes a trainer too, so what is slow to import must wait for `train`.
        """

    def train(self, sampler: "Sampler", name: str) -> Learned:
        """Learn a tokenizer of that name from the sample. Warn if it has fewer entries than were asked for."""

    @staticmethod
    def summarize(metadata: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keys that this model adds to the run's summary, given the content of training.json."""
