"""From the counts of blocks to a tokenizer's totals, with their intervals."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import refuse_too_many_labels
from tokpipe.counting.blocks import BlockCount, Subject
from tokpipe.counting.draws import Reads
from tokpipe.counting.sums import Sums

CONFIDENCE = 0.95
_STANDARD_ERRORS = 2.1  # a little over the normal 1.96, as the variance is itself an estimate, from 32 draws up


class Estimator:
    """The figures of one subject. They do not depend on the order in which the blocks came."""

    def __init__(self, subject: Subject, blocks: Mapping[Block, BlockCount], reads: Reads) -> None:
        self._subject = subject
        self._blocks = dict(sorted(blocks.items()))
        self._reads = reads
        self._weights = reads.total_weights()
        self._languages: dict[str, Sums] = defaultdict(Sums)
        for block, count in self._blocks.items():
            for lang, sums in count.languages.items():
                self._languages[lang].add(sums, self._weights[block.unit])
            refuse_too_many_labels(self._languages)

    @property
    def labels(self) -> list[str]:
        return sorted(self._languages)

    def figures(self, labels: Collection[str], *, with_interval: bool) -> dict[str, Any]:
        """Return the figures of some languages together."""
        languages = [self._languages[lang] for lang in labels]
        documents = sum(round(sums.documents) for sums in languages)
        text_tokens = sum(round(sums.tokens) for sums in languages)
        tokens = text_tokens + self._subject.marks * documents
        figures: dict[str, Any] = {
            "documents": documents,
            "bytes": sum(round(sums.size) for sums in languages),
            "tokens": tokens,
            "text_tokens": text_tokens,
        }
        if with_interval:
            variance = sum(sums.variance for sums in languages) + self._variance_of_draws(set(labels))
            margin = math.ceil(_STANDARD_ERRORS * math.sqrt(variance))
            figures["tokens_low"] = max(0, tokens - margin)
            figures["tokens_high"] = tokens + margin
        return figures

    def dataset_size(self) -> int:
        """Return the likely bytes of the dataset's shards."""
        size = 0.0
        for block, count in self._blocks.items():
            if count.shard is None:
                continue
            tokens = self._tokens_of(count)
            if self._reads.drawn:  # a cluster is far smaller than a shard, so its footer says nothing
                size += self._weights[block.unit] * tokens * count.shard.size_per_token(group_tokens=math.inf)
            else:
                size += count.shard.size_with(tokens)
        return round(size)

    def _tokens_of(self, count: BlockCount) -> float:
        """Return the likely tokens of a block."""
        return sum(
            sums.size * self._languages[lang].tokens_per_byte + self._subject.marks * sums.documents
            for lang, sums in count.languages.items()
        )

    def _variance_of_draws(self, labels: set[str]) -> float:
        """Return the variance that comes of reading only some clusters.

        Each stretch has one draw, so neighbours are compared in place of draws from one stretch. That errs on the wide
        side.
        """
        if not self._reads.drawn:
            return 0
        tokens_by_unit: dict[int, float] = defaultdict(float)
        for block, count in self._blocks.items():
            tokens_by_unit[block.unit] += sum(
                sums.tokens + self._subject.marks * sums.documents
                for lang, sums in count.languages.items()
                if lang in labels
            )
        stretches = [self._reads.weights[unit] * tokens_by_unit[unit] for unit in self._reads.drawn]
        steps = sum((second - first) ** 2 for first, second in itertools.pairwise(stretches))
        return steps * len(stretches) / (2 * (len(stretches) - 1))
