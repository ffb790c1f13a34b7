"""What is known of a language whatever the tokenizer: its size, and its words."""

from dataclasses import dataclass

import pyarrow as pa

from tokpipe.audit.measuring.moments import SAMPLED_BYTES, WORD_COUNT, total_of
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.audit.measuring.words import WordCounts
from tokpipe.audit.metrics.intervals import Estimate, estimate_ratio, whole_number
from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.kernels.arrays import Array


@dataclass(frozen=True)
class Language:
    """The results of both passes for one language."""

    total: LanguageTotal
    moments: Array  # of its sampled documents
    word_table: pa.Table  # of its sample
    excerpt: str

    @property
    def seen(self) -> float:
        """The share of its bytes that were sampled."""
        return total_of(self.moments, SAMPLED_BYTES) / self.total.bytes

    @property
    def words(self) -> Estimate:
        """The words in all its text: words per byte in the sample, times all bytes. It serves every tokenizer."""
        per_byte = estimate_ratio(self.moments, WORD_COUNT, SAMPLED_BYTES, self.seen)
        return Estimate(self._in_all(per_byte.value), self._in_all(per_byte.low), self._in_all(per_byte.high))

    def _in_all(self, per_byte: float | None) -> float | None:
        return None if per_byte is None else whole_number(per_byte * self.total.bytes)


def make_languages(tokens: TokenCounts, words: dict[str, WordCounts]) -> dict[str, Language]:
    """Return each language by its label, sorted."""
    return {
        lang: Language(total, words[lang].moments, words[lang].words, words[lang].excerpt.text)
        for lang, total in tokens.totals.items()
    }
