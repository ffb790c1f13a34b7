"""The `Trainer` of Unigram."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokpipe.settings import Training
from tokpipe.training import defaults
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
        from tokpipe.training.fewest_tokens.counted_words import draw_words
        from tokpipe.training.unigram.learning import learn_scores

        counted, drawn = draw_words(sampler, self._builder.splitter, self._settings)
        scores = learn_scores(counted, drawn, self._builder, defaults.longest_token(self._settings))
        tokenizer = self._builder.build(scores, name)
        warn_if_short(tokenizer, self._settings, "candidates")
        return Learned(tokenizer, drawn.described, drawn.memory, model_fields={})

    @staticmethod
    def summarize(metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {"model": metadata["settings"]["model"]}
