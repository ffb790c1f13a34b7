"""Summing up the blocks: the words of the sample, and the text that was held out of it."""

from collections.abc import Mapping

import pyarrow as pa

from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.text.drawn_texts import DrawnTexts
from tokpipe.training.sampling.blocks import Counted
from tokpipe.training.sampling.language_words import LanguageWords

_DRAWN_JOINED_AT = 32  # blocks; to join each as it comes would sort the same marks again and again


class Sample:
    """The sums over all blocks. Only the order of the words depends on the order in which the blocks come."""

    def __init__(self) -> None:
        self.taken = Totals()
        self._drawn: list[DrawnTexts] = []
        self._words = LanguageWords()
        self._held_out: dict[Block, pa.Table] = {}

    def add(self, block: Block, counted: Counted) -> None:
        totals, drawn, held_out = counted.taken
        self.taken.add(totals)
        self._drawn.append(drawn)
        if len(self._drawn) == _DRAWN_JOINED_AT:
            self._drawn = [self.drawn()]
        if held_out:
            self._held_out[block] = held_out
        self.add_words(counted.words)

    def add_words(self, by_language: Mapping[str, Words]) -> None:
        for lang, words in by_language.items():
            self._words.add(lang, words)

    def remove_words(self, by_language: Mapping[str, Words]) -> None:
        """Take back words that have been added."""
        self.add_words({lang: words._replace(counts=-words.counts) for lang, words in by_language.items()})

    def drawn(self) -> DrawnTexts:
        return DrawnTexts.joined(self._drawn)

    def sizes(self) -> dict[str, int]:
        """Return the bytes of text that were drawn of each language."""
        return {lang: total.bytes for lang, total in self.taken.by_language().items()}

    def words(self) -> dict[str, Words]:
        """Return each language's words, without those that were taken back."""
        tables = self._words.by_language()
        return {lang: words for lang, words in tables.items() if len(words.counts) or self.taken[lang].documents}

    def pop_words(self) -> dict[str, Words]:
        """Hand over each language's words, and free the table that counted them."""
        tables = self.words()
        self._words = LanguageWords()
        return tables

    def occurrences(self) -> Array:
        """Return the count without weights of each word that `pop_weighted_words` will give."""
        return self._words.occurrences()

    def pop_weighted_words(self, weights: Mapping[str, int]) -> Words:
        """Do as `pop_words`, but sum the languages, with each count times its language's weight."""
        words = self._words.weighted(weights)
        self._words = LanguageWords()
        return words

    def held_out(self) -> pa.Table | None:
        """Return the `lang` and `text` of what was held out, if anything was."""
        if not self._held_out:
            return None
        return pa.concat_tables(self._held_out[block] for block in sorted(self._held_out))
