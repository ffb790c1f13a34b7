"""From a base and a sample to the pruned tokenizer."""

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.kernels.arrays import Array
from tokpipe.log import log
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.tokenizer import log_tokenizer
from tokpipe.training.adaptation import Adaptation
from tokpipe.training.halves import find_halves
from tokpipe.training.memory import MemoryCost
from tokpipe.training.pruning.candidates import Candidates, find_candidates
from tokpipe.training.pruning.choosing import Choice, choose
from tokpipe.training.pruning.source import Source
from tokpipe.training.pruning.splitter import make_splitter
from tokpipe.training.pruning.trainer import ENTRIES, FindUnreachable
from tokpipe.training.pruning.writing import make_tokenizer, old_ids_in_order
from tokpipe.training.sampling.sampler import Sampler
from tokpipe.training.trainer import Learned
from tokpipe.training.weighting import WeightedWords, weighted_words

# The table of words and a copy of it. They are encoded a batch at a time.
_MEMORY_COST = MemoryCost("Pruning", per_byte=2, per_word=48)


class Pruner:
    """Prunes one base to one size. Making it refuses a size that no corpus could give."""

    def __init__(self, base: Tokenizer, size: int, find_unreachable: FindUnreachable) -> None:
        log_tokenizer(base)
        self._base = base
        self._size = size
        self._find_unreachable = find_unreachable
        self._source = Source.of(base)
        self._levels = find_halves(self._source.model)
        self._unreachable = set(find_unreachable(self._source.tokenizer))
        self._candidates = self._find_candidates()

    def _find_candidates(self) -> Candidates:
        candidates = find_candidates(self._source, self._levels, self._unreachable)
        least = np.count_nonzero(candidates.must_stay)
        most = np.count_nonzero(candidates.may_stay)
        if self._size < least:
            raise UsageError(
                f"--vocab-size must be at least {least}: {self._base.name} needs so many entries for its special and "
                "added tokens, and to spell any text that it can now."
            )
        if self._size > most:
            raise UsageError(
                f"--vocab-size must be at most {most}: the other {self._base.vocab_size - most:,} ids of "
                f"{self._base.name} are unassigned, unreachable, or merged from an entry that is."
            )
        return candidates

    def prune(self, sampler: Sampler, name: str, memory_limit: int | None) -> Learned:
        """Return the tokenizer with the entries that serve the sample best."""
        sample = sampler.count(make_splitter(self._source, self._candidates.must_stay))
        weighted = weighted_words(sample, sampler.weights(sample), _MEMORY_COST, memory_limit)
        described = sampler.describe(sample, weighted.weights, distinct_words=len(weighted.words.counts))
        choice, tokenizer = self._choose_reachable(weighted, name)
        entries = _count_entries(choice, self._candidates.must_stay)
        log.info(
            "Kept {required:,} entries that must stay, {used:,} that the sample uses, and {unused:,} more. "
            "Dropped {dropped_used:,} that it uses.".format(**entries)
        )
        id_map = [[old_id] for old_id in old_ids_in_order(self._source, choice.is_kept)]
        return Learned(tokenizer, described, weighted.memory, {ENTRIES: entries}, Adaptation(self._base, id_map))

    def _choose_reachable(self, weighted: WeightedWords, name: str) -> tuple[Choice, Tokenizer]:
        """Choose again while the result has an unreachable entry: one that could not be judged in the base, say."""
        while True:
            choice = choose(self._source, self._candidates, weighted, self._size)
            tokenizer = make_tokenizer(self._source, choice.is_kept, name)
            old_ids = old_ids_in_order(self._source, choice.is_kept)
            self._unreachable.update(old_ids[new_id] for new_id in self._find_unreachable(tokenizer))
            self._candidates = self._find_candidates()
            if self._candidates.may_stay[old_ids].all():
                return choice, tokenizer


def _count_entries(choice: Choice, must_stay: Array) -> dict[str, int]:
    is_chosen = choice.is_kept & ~must_stay
    masks = {
        "required": must_stay,
        "used": is_chosen & choice.is_used,
        "unused": is_chosen & ~choice.is_used,
        "dropped_used": choice.is_used & ~choice.is_kept,
    }
    return {key: int(np.count_nonzero(mask)) for key, mask in masks.items()}
