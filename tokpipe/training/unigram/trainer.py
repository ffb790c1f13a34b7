"""The `Trainer` of Unigram."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokpipe.settings import Training
from tokpipe.training.size import warn_if_short
from tokpipe.training.trainer import Learned
from tokpipe.training.unigram.vocabulary import UnigramBuilder

if TYPE_CHECKING:
    from tokpipe.training.sampling.sampler import Sampler


class UnigramTrainer:
    """Chooses the entries into which the sample can be cut with the fewest tokens."""

    def __init__(self, settings: Training) -> None:
        self._settings = settings
        self._builder = UnigramBuilder(settings)

    def train(self, sampler: "Sampler", name: str) -> Learned:
        # These load kernels.
        from tokpipe.training.fewest_tokens.counted_words import WordSample
        from tokpipe.training.unigram.learning import learn_scores

        sample = WordSample(sampler, self._builder.splitter, self._settings)
        memory = sample.fit_in_memory()
        described = sample.describe()
        scores = learn_scores(sample, self._builder)
        tokenizer = self._builder.build(scores, name)
        warn_if_short(tokenizer, self._settings, "candidates")
        return Learned(tokenizer, described, memory, model_fields={})

    @staticmethod
    def summarize(metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {"model": metadata["settings"]["model"]}
