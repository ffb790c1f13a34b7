"""The `Trainer` of WordPiece."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokpipe.settings import Training
from tokpipe.training.size import warn_if_short
from tokpipe.training.trainer import Learned
from tokpipe.training.wordpiece.vocabulary import WordPieceBuilder

if TYPE_CHECKING:
    from tokpipe.training.sampling.sampler import Sampler

CHARACTERS_LOST = "characters_lost"  # the key in training.json and in the summary


class WordPieceTrainer:
    """Chooses the entries with which matching from the left needs the fewest tokens for the sample."""

    def __init__(self, settings: Training) -> None:
        self._settings = settings
        self._builder = WordPieceBuilder(settings)

    def train(self, sampler: "Sampler", name: str) -> Learned:
        # These load kernels.
        from tokpipe.training.fewest_tokens.counted_words import WordSample
        from tokpipe.training.wordpiece.alphabet import choose_alphabet
        from tokpipe.training.wordpiece.learning import learn_entries

        builder = self._builder
        sample = WordSample(sampler, builder.splitter, self._settings)
        alphabet, is_known, characters_lost = choose_alphabet(sample, builder)  # from all words, also the rarest
        sample.keep_only(is_known)
        memory = sample.fit_in_memory()
        described = sample.describe()
        entries = learn_entries(sample, alphabet, builder)
        tokenizer = builder.build([*alphabet, *entries], name)
        warn_if_short(tokenizer, self._settings, "candidates")
        return Learned(tokenizer, described, memory, model_fields={CHARACTERS_LOST: characters_lost})

    @staticmethod
    def summarize(metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {"model": metadata["settings"]["model"], CHARACTERS_LOST: metadata[CHARACTERS_LOST]}
