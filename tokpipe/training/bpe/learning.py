"""From a sample to a BPE tokenizer: in one stage, or for SuperBPE in one for words and one for phrases."""

from typing import Any, NamedTuple

from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.training import defaults
from tokpipe.training.bpe.development_set import read_development_set
from tokpipe.training.bpe.merges import MEMORY_COST, Merge, Parity, Rules, learn_merges, thread_count
from tokpipe.training.bpe.metadata_keys import MERGE_COUNTS, MERGE_SAVINGS
from tokpipe.training.bpe.parity import grouped_words
from tokpipe.training.bpe.vocabulary import TokenizerBuilder
from tokpipe.training.extension.extension import Extension, NewEntry
from tokpipe.training.extension.figures import log_new_entries, log_tokens
from tokpipe.training.extension.warnings import tell_of_cut_entries, warn_of_cut_marks
from tokpipe.training.memory import MemoryUse
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.sampling.sampler import Sampler
from tokpipe.training.trainer import Learned
from tokpipe.training.weighting import WeightedWords, weighted_words

PARITY_MIN_COUNT = 2  # a language whose pairs occur once has nothing left to teach


class _Stage(NamedTuple):
    """A count of the sample's words, and the merges that are learned from them."""

    splitter: Tokenizer  # cuts the sample into those words
    total_merges: int  # wanted by its end, with those of the stage before
    phrases: bool = False


class Learner:
    """Learns one tokenizer."""

    def __init__(self, settings: Training, builder: TokenizerBuilder, sampler: Sampler, name: str) -> None:
        self._settings = settings
        self._builder = builder
        self._sampler = sampler
        self._name = name
        self._threads = thread_count(sampler.resources)
        self._development = read_development_set(settings.parity, sampler.resources) if settings.parity else None
        self._rules = _common_rules(settings, builder)

        # What the stages so far have found.
        self._merges: list[Merge] = []
        self._described_sample: dict[str, Any] = {}
        self._memory_uses: list[MemoryUse] = []

    def learn(self) -> Learned:
        """Learn a new tokenizer in its stages, or extend the base."""
        if self._builder.extension:
            return self._extend(self._builder.extension)
        for stage in self._stages():
            tokenizer = self._run_stage(stage)
        return self._learned(tokenizer)

    def _learned(self, tokenizer: Tokenizer) -> Learned:
        latest_first = reversed(self._memory_uses)  # as of equal estimates, the later stage's is reported
        return Learned(
            tokenizer,
            sample=self._described_sample,
            memory=max(latest_first, key=lambda memory: memory.estimate),
            model_fields={
                MERGE_COUNTS: [merge.occurrences for merge in self._merges],
                MERGE_SAVINGS: [merge.saved for merge in self._merges],
            },
        )

    def _stages(self) -> list[_Stage]:
        builder = self._builder
        if self._settings.super_after is None:
            return [_Stage(builder.untrained, builder.wanted_merges)]
        return [
            _Stage(builder.untrained, self._settings.super_after),
            _Stage(builder.build([], "phrases", phrases=True), builder.wanted_merges, phrases=True),
        ]

    def _run_stage(self, stage: _Stage) -> Tokenizer:
        """Learn a stage's merges, and return the tokenizer with all merges so far."""
        weighted, parity = self._take_words(self._sampler.count(stage.splitter), stage.splitter)
        earlier = [merge.pair for merge in self._merges]
        rules = self._rules._replace(given=earlier, min_count=self._min_count(weighted.weights.mean))
        found = learn_merges(weighted.words, stage.total_merges - len(earlier), self._threads, rules, parity)
        self._merges += _unweighted(found, weighted.weights.mean)
        return self._builder.build([merge.pair for merge in self._merges], self._name, phrases=stage.phrases)

    def _extend(self, extension: Extension) -> Learned:
        tell_of_cut_entries(extension, self._builder.untrained)
        splitter = extension.splitter(self._builder.untrained)
        sample = self._sampler.count(splitter)
        warn_of_cut_marks(extension, sample.words(), self._sampler.shares)
        weighted, parity = self._take_words(sample, splitter)
        entries, tokenizer = self._learn_reachable(extension, weighted, parity)
        log_new_entries(extension, entries)
        log_tokens(extension.base, tokenizer, self._sampler, sample.sizes())
        return self._learned(tokenizer)._replace(adaptation=extension.adaptation(entries))

    def _take_words(self, sample: Sample, splitter: Tokenizer) -> tuple[WeightedWords, Parity | None]:
        """Take the words out of a sample, and note what training.json says of them."""
        weighted, parity = self._words_of(sample, splitter)
        self._memory_uses.append(weighted.memory)
        if not self._described_sample:
            distinct_words = len(weighted.words.counts)
            self._described_sample = self._sampler.describe(sample, weighted.weights, distinct_words)
        return weighted, parity

    def _words_of(self, sample: Sample, splitter: Tokenizer) -> tuple[WeightedWords, Parity | None]:
        weights = self._sampler.weights(sample)
        memory_limit = defaults.max_memory(self._settings)
        if self._development is None:
            return weighted_words(sample, weights, MEMORY_COST, memory_limit), None
        return grouped_words(
            sample,
            self._development,
            splitter=splitter,
            shares=self._sampler.shares,
            weights=weights,
            memory_limit=memory_limit,
        )

    def _min_count(self, mean_weight: float) -> int:
        """Return --min-count on the scale of the weighted counts. At 1, it lets every pair through."""
        min_count = self._settings.min_count
        if self._settings.parity:
            return max(min_count, PARITY_MIN_COUNT)
        if min_count == 1:
            return 1
        return round(min_count * mean_weight)

    def _learn_reachable(
        self, extension: Extension, weighted: WeightedWords, parity: Parity | None
    ) -> tuple[list[NewEntry], Tokenizer]:
        """Return an extension's new entries and its tokenizer.

        A base can keep a new entry from ever being encoded. Then the merges are learned again without that entry.
        """
        room = self._builder.wanted_merges
        mean_weight = weighted.weights.mean
        rules = self._rules._replace(min_count=self._min_count(mean_weight))
        continuation = extension.continuation(weighted.words, rules, parity)
        rules = continuation.rules
        while True:
            found = learn_merges(weighted.words, room, self._threads, rules, parity)
            entries = continuation.entries(found, room)
            tokenizer = self._builder.build_extended(entries, self._name)
            unreachable = extension.unreachable(tokenizer, entries)
            if not unreachable:
                break
            rules = rules._replace(taken=[*rules.taken, *(entry.content for entry in unreachable)])
        kept_merges = sum(entry.halves is not None for entry in entries)
        self._merges = _unweighted(found[:kept_merges], mean_weight)
        return entries, tokenizer


def _common_rules(settings: Training, builder: TokenizerBuilder) -> Rules:
    """Return the rules that hold in every stage."""
    return Rules(
        longest=defaults.longest_token(settings),
        whole_characters=defaults.keeps_whole_characters(settings),
        taken=[token.text.encode() for token in builder.added if not token.special],
    )


def _unweighted(merges: list[Merge], mean_weight: float) -> list[Merge]:
    """Return merges with their counts on the scale on which an average occurrence counts 1."""
    if mean_weight == 1:
        return merges
    return [
        Merge(left, right, max(1, round(occurrences / mean_weight)), max(1, round(saved / mean_weight)))
        for left, right, occurrences, saved in merges
    ]
