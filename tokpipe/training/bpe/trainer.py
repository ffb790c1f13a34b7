"""The `Trainer` of BPE."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokpipe.log import counted
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.bpe.metadata_keys import MERGE_COUNTS
from tokpipe.training.bpe.vocabulary import TokenizerBuilder
from tokpipe.training.size import warn_if_short
from tokpipe.training.trainer import Learned

if TYPE_CHECKING:
    from tokpipe.training.sampling.sampler import Sampler


class BpeTrainer:
    """Learns merges, from the bytes on or after those of another tokenizer."""

    def __init__(self, settings: Training, base: Tokenizer | None = None) -> None:
        self._settings = settings
        self._builder = TokenizerBuilder(settings, base)

    def train(self, sampler: "Sampler", name: str) -> Learned:
        from tokpipe.training.bpe.learning import Learner  # loads kernels

        learned = Learner(self._settings, self._builder, sampler, name).learn()
        merges = counted(len(learned.model_fields[MERGE_COUNTS]), "merge")
        warn_if_short(learned.tokenizer, self._settings, f"pairs after {merges}")
        return learned

    @staticmethod
    def summarize(metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {"merges": len(metadata[MERGE_COUNTS])}
