"""Summing up the second pass: the words of the sample, and the text that was held out of it."""

from collections import defaultdict

import pyarrow as pa

from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.text.drawn_texts import DrawnTexts
from tokpipe.training.sampling.blocks import Counted


class Sample:
    """The sums over all blocks. Only the order of the words depends on the order in which the blocks come."""

    def __init__(self) -> None:
        self.taken = Totals()
        self.drawn = DrawnTexts.joined([])
        self._counters: dict[str, WordCounter] = defaultdict(WordCounter)
        self._held_out: dict[Block, pa.Table] = {}

    def add(self, block: Block, counted: Counted) -> None:
        self.taken.add(counted.taken)
        self.drawn = DrawnTexts.joined([self.drawn, counted.drawn])
        for lang, words in counted.words.items():
            self._counters[lang].add(words)
        if counted.held_out:
            self._held_out[block] = counted.held_out

    def sizes(self) -> dict[str, int]:
        """Return the bytes of text that were drawn of each language."""
        return {lang: total.bytes for lang, total in self.taken.by_language().items()}

    def words(self) -> dict[str, Words]:
        """Return a view of each language's words."""
        return {lang: self._counters[lang].words() for lang in sorted(self._counters)}

    def pop_words(self) -> dict[str, Words]:
        """Hand over each language's words, and free the hash tables that counted them."""
        return {lang: self._counters.pop(lang).words() for lang in sorted(self._counters)}

    def held_out(self) -> pa.Table | None:
        """Return the `lang` and `text` of what was held out, if anything was."""
        if not self._held_out:
            return None
        return pa.concat_tables(self._held_out[block] for block in sorted(self._held_out))
