"""What is known of a language whatever the tokenizer: its size, and its words."""

import functools
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from tokpipe.audit.measuring.moments import SAMPLED_BYTES, WORD_COUNT, total_of
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.audit.measuring.word_tables import commonest_words
from tokpipe.audit.measuring.words import WordCounts
from tokpipe.audit.metrics.intervals import Estimate, estimate_ratio, whole_number
from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.kernels.arrays import Array
from tokpipe.text.languages import language_names

_WORDS_EXAMINED = 300


@dataclass(frozen=True)
class Language:
    """The results of both passes for one language."""

    name: str  # empty if its label is no language code
    total: LanguageTotal
    moments: Array  # of its sampled documents
    word_table: pa.Table  # of its sample
    excerpt: str

    @property
    def seen(self) -> float:
        """The share of its bytes that were sampled."""
        return total_of(self.moments, SAMPLED_BYTES) / self.total.bytes

    @functools.cached_property
    def commonest_words(self) -> list[str]:
        """Enough words to show its script and its letters."""
        return list(commonest_words(self.word_table, _WORDS_EXAMINED).to_pylist())

    @functools.cached_property
    def common_characters(self) -> Counter[str]:
        return Counter("".join(self.commonest_words))

    @functools.cached_property
    def words(self) -> Estimate:
        """The words in all its text: words per byte in the sample, times all bytes. It serves every tokenizer."""
        per_byte = estimate_ratio(self.moments, WORD_COUNT, SAMPLED_BYTES, self.seen)
        return Estimate(self._in_all(per_byte.value), self._in_all(per_byte.low), self._in_all(per_byte.high))

    def _in_all(self, per_byte: float | None) -> float | None:
        return None if per_byte is None else whole_number(per_byte * self.total.bytes)


def make_languages(tokens: TokenCounts, words: dict[str, WordCounts]) -> dict[str, Language]:
    """Return each language by its label, sorted."""
    names = language_names(tokens.totals)
    return {
        lang: Language(names[lang], total, words[lang].moments, words[lang].words, words[lang].excerpt.text)
        for lang, total in tokens.totals.items()
    }
