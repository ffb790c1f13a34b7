"""What a vocabulary holds, how a text uses it, and what a smaller one would cost."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from tokpipe.audit.metrics.columns import Row
from tokpipe.dataset.counts import LanguageCounts
from tokpipe.kernels.arrays import Array
from tokpipe.log import log
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.vocabulary import whole_characters

_RENYI_ORDER = 2.5
RARE = 5  # an entry that occurs fewer times is listed
_LENGTH_PERCENTILES = (50, 90, 99)
_FIRST_CURVE_SIZE = 1 << 10
# The scripts that are not named by the first word of their characters' names.
_SCRIPT_NAMES = {
    "CJK": "Han and kana",
    "HIRAGANA": "Han and kana",
    "KATAKANA": "Han and kana",
    "OL": "Ol Chiki",
    "NKO": "N'Ko",
}


@functools.cache
def script_of(character: str) -> str | None:
    """Return the script of a letter or a mark, judged by its Unicode name. Other characters have none."""
    if not unicodedata.category(character).startswith(("L", "M")):
        return None
    first_word, _, _ = unicodedata.name(character, "").replace("-", " ").partition(" ")
    if not first_word:
        return None
    return _SCRIPT_NAMES.get(first_word, first_word.capitalize())


class VocabularyFacts:
    """What can be said of a tokenizer's entries. Each array has an element for each id."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.size = tokenizer.vocab_size
        self._engine = engine_of(tokenizer)
        self._texts = [whole_characters(entry) for entry in self._engine.vocabulary.entries.to_pylist()]
        self._is_partial = np.array([text is None for text in self._texts])
        entry_sizes = self._engine.vocabulary.entry_bytes.sizes()
        self._is_assigned = entry_sizes > 0
        self._is_partial_of_several_bytes = self._is_partial & (entry_sizes > 1)

    @functools.cached_property
    def entries_by_script(self) -> Counter[str | None]:
        """The number of entries whose last character is in each script."""
        return Counter(script_of(text[-1]) for text in self._texts if text)

    @functools.cached_property
    def entries_by_character(self) -> Counter[str]:
        """How often each character occurs in the entries."""
        return Counter("".join(filter(None, self._texts)))

    @functools.cached_property
    def _is_unreachable(self) -> Array | None:
        return self._engine.unreachable_entries()

    def describe(self, id_counts: Array) -> dict[str, Any]:
        """Return what report.json says of the tokenizer, given how often each id occurs."""
        return {
            "fingerprint": self.tokenizer.fingerprint,
            "engine": self.tokenizer.engine,
            "vocab_size": self.size,
            "partial_entries": int(self._is_partial_of_several_bytes.sum()),
            "unreachable_entries": None if self._is_unreachable is None else int(self._is_unreachable.sum()),
            "absent_entries": int(((id_counts == 0) & self._is_assigned).sum()),
            "rare_entries": int(((id_counts > 0) & (id_counts < RARE)).sum()),
        }

    def usage(self, counts: LanguageCounts) -> Row:
        """Return the metrics that follow from how often each id and each length of a document occurs."""
        tokens = int(counts.id_counts.sum())
        row: Row = {"tokens": tokens, "vocabulary_use": len(counts.ids) / self.size}
        for percent in _LENGTH_PERCENTILES:
            row[f"length_p{percent}"] = counts.length_percentile(percent / 100)
        if tokens:
            unknown_id = self._engine.vocabulary.unknown_id
            row["renyi_efficiency"] = _renyi_efficiency(counts.id_counts / tokens, self.size)
            row["partial_tokens"] = int(counts.id_counts[self._is_partial[counts.ids]].sum()) / tokens
            row["unknown_rate"] = 0.0 if unknown_id is None else counts.count_of(unknown_id) / tokens
        return row

    def notable_entries(self, id_counts: Array) -> dict[str, Any]:
        """Return the columns of vocabulary.csv, for the entries that are rare, absent, partial or unreachable."""
        is_rare_or_absent = (id_counts < RARE) & self._is_assigned
        is_unreachable = np.zeros(self.size, bool) if self._is_unreachable is None else self._is_unreachable
        ids = np.flatnonzero(is_rare_or_absent | self._is_partial_of_several_bytes | is_unreachable)
        entries = self._engine.vocabulary.entries.take(ids).to_pylist()
        return {
            "id": ids,
            "token": [entry.decode(errors="backslashreplace") for entry in entries],
            "count": id_counts[ids],
            "partial": self._is_partial_of_several_bytes[ids],
            "unreachable": is_unreachable[ids],
        }

    def costs_by_size(self, extra_sizes: Collection[int]) -> dict[int, Array]:
        """Return the number of tokens that each id becomes, at each size of the vocabulary curve.

        The sizes are powers of two, `extra_sizes` and the full size. A model that cannot be cut down has none.
        """
        smaller = self._engine.smaller_vocabularies()
        if smaller is None:
            return {}
        powers_of_two = [_FIRST_CURVE_SIZE << shift for shift in range(self.size.bit_length())]
        sizes = sorted({*powers_of_two, *extra_sizes, self.size})
        costs = {size: smaller.costs_at(size) for size in sizes if smaller.smallest_size <= size <= self.size}
        for size in set(extra_sizes) - costs.keys():
            name = self.tokenizer.name
            log.warning("%s has no size %s; its sizes run from %s to %s.", name, size, smaller.smallest_size, self.size)
        return costs


def _renyi_efficiency(shares: Array, vocab_size: int) -> float:
    """Return the Rényi entropy of the tokens' shares, over the most that a vocabulary of this size can have."""
    entropy = abs(np.log((shares**_RENYI_ORDER).sum()) / (1 - _RENYI_ORDER))
    return float(entropy / np.log(max(2, vocab_size)))
