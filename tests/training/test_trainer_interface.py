"""The train verb needs nothing of a model but its `Trainer`."""

import pytest
from support import SAMPLE
from training_support import training_json

import tokpipe
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.training.memory import MemoryCost
from tokpipe.training.trainer import Learned
from tokpipe.training.verb import TrainRun
from tokpipe.training.weighting import weighted_words


@pytest.fixture
def word_counting_model(small_folder, monkeypatch):
    """Put a model in BPE's place that only counts the sample's words, and hands back a finished tokenizer."""
    small = tokpipe.Tokenizer.load(small_folder)  # a copy of its own, as the run gives it a new training record

    class WordCountingTrainer:
        def __init__(self, settings):
            pass

        def train(self, sampler, name):
            sample = sampler.count(small)
            cost = MemoryCost("Counting", per_byte=0, per_word=1)
            words, weights, memory = weighted_words(sample, sampler.weights(sample), cost, memory_limit=None)
            described = sampler.describe(sample, weights, distinct_words=len(words.counts))
            return Learned(small, described, memory, model_fields={"top_count": int(words.counts.max())})

        @staticmethod
        def summarize(record):
            return {"top_count": record["top_count"]}

    monkeypatch.setattr("tokpipe.training.verb.choose_trainer", lambda settings: WordCountingTrainer)


def test_another_model_is_sampled_for_scored_recorded_and_kept(word_counting_model, small, tmp_path):
    run = TrainRun({"": Corpus(SAMPLE)}, {}, tmp_path, Training(vocab_size=300, holdout="20%"), Resources())
    summary = run.run().summary
    record = training_json(tmp_path)
    assert tokpipe.Tokenizer.load(tmp_path).fingerprint == small.fingerprint
    assert summary["top_count"] == record["top_count"] > 1
    assert record["memory"]["estimate"] == record["sample"]["distinct_words"]
    assert record["held_out"]
    assert not [key for key in [*record, *summary] if "merge" in key]
    assert run.run().summary == summary | {"trained": False}
