"""From a sample to a BPE tokenizer: in one stage, or for SuperBPE in one for words and one for phrases."""

from typing import Any, NamedTuple

from tokpipe.kernels.count.words import Words
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.training import defaults
from tokpipe.training.bpe.development_set import read_development_set
from tokpipe.training.bpe.merges import MEMORY_COST, Merge, Parity, Rules, learn_merges
from tokpipe.training.bpe.metadata_keys import MERGE_COUNTS, MERGE_SAVINGS
from tokpipe.training.bpe.parity import grouped_words
from tokpipe.training.bpe.vocabulary import TokenizerBuilder
from tokpipe.training.memory import MemoryUse
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.sampling.sampler import Sampler
from tokpipe.training.trainer import Learned
from tokpipe.training.weighting import WeightedWords, weighted_words
from tokpipe.workers.limits import cpu_limit, worker_count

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
        # The merge loop's threads spin, so more than the CPU quota would only use it up.
        self._threads = min(worker_count(sampler.resources), cpu_limit())
        self._development = read_development_set(settings.parity, sampler.resources) if settings.parity else None
        self._rules = _common_rules(settings, builder)

        # What the stages so far have found.
        self._merges: list[Merge] = []
        self._described_sample: dict[str, Any] = {}
        self._memory_uses: list[MemoryUse] = []

    def learn(self) -> Learned:
        """Run every stage, and return the last one's tokenizer."""
        for stage in self._stages():
            tokenizer = self._run_stage(stage)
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
        sample = self._sampler.count(stage.splitter)
        weighted, parity = self._words_of(sample, stage)
        words = weighted.words
        weights = weighted.weights
        self._memory_uses.append(weighted.memory)
        if not self._described_sample:
            self._described_sample = self._sampler.describe(sample, weights, distinct_words=len(words.counts))
        rules = self._rules._replace(
            given=[*self._rules.given, *(merge.pair for merge in self._merges)],
            min_count=self._min_count(weights.mean),
        )
        found, tokenizer = self._learn_reachable(stage, words, rules, parity)
        self._merges += [_unweighted(merge, weights.mean) for merge in found]
        return tokenizer

    def _words_of(self, sample: Sample, stage: _Stage) -> tuple[WeightedWords, Parity | None]:
        weights = self._sampler.weights(sample)
        memory_limit = defaults.max_memory(self._settings)
        if self._development is None:
            return weighted_words(sample, weights, MEMORY_COST, memory_limit), None
        return grouped_words(
            sample,
            self._development,
            splitter=stage.splitter,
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
        self, stage: _Stage, words: Words, rules: Rules, parity: Parity | None
    ) -> tuple[list[Merge], Tokenizer]:
        """Return a stage's new merges and its tokenizer.

        A base can keep a new entry from ever being encoded. Then the merges are learned again without that entry.
        """
        extension = self._builder.extension
        earlier = [merge.pair for merge in self._merges]
        while True:
            found = learn_merges(words, stage.total_merges - len(earlier), self._threads, rules, parity)
            pairs = earlier + [merge.pair for merge in found]
            tokenizer = self._builder.build(pairs, self._name, phrases=stage.phrases)
            unreachable = extension.unreachable_entries(tokenizer, len(pairs)) if extension else []
            if not unreachable:
                return found, tokenizer
            rules = rules._replace(taken=[*rules.taken, *unreachable])


def _common_rules(settings: Training, builder: TokenizerBuilder) -> Rules:
    """Return the rules that hold in every stage."""
    domain_words = [token.text.encode() for token in builder.added if not token.special]
    rules = Rules(
        longest=defaults.longest_token(settings),
        whole_characters=defaults.keeps_whole_characters(settings),
        taken=domain_words,
    )
    if builder.extension is None:
        return rules
    return rules._replace(
        given=builder.extension.base_merges,
        taken=[*domain_words, *builder.extension.entries_without_merge()],
        barred=builder.extension.missing_bytes(),
    )


def _unweighted(merge: Merge, mean_weight: float) -> Merge:
    """Return a merge with its counts on the scale on which an average occurrence counts 1."""
    return merge._replace(
        occurrences=max(1, round(merge.occurrences / mean_weight)),
        saved=max(1, round(merge.saved / mean_weight)),
    )
