"""Counting the pre-tokens of much text, in each of several languages."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count import snippets
from tokpipe.kernels.count.words import WORDS_PER_CALL, CountedRanges, WordCounter, Words
from tokpipe.kernels.pretokenize.split import Splitter, make_splitter
from tokpipe.text.strings import StringBuffers
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.training.words import count_pre_tokens

# A language's tally grows with its text, so that any number of them take at most twice the memory of their text.
TEXT_PER_SLOT = 64  # bytes
FEWEST_SLOTS = 1 << 6
MOST_SLOTS = 1 << 18


class PreTokenCounter:
    """The distinct pre-tokens of the texts that have been added, by language, each with its count."""

    def __init__(self, tokenizer: Tokenizer, *, without_special: bool) -> None:
        self._tokenizer = tokenizer
        self._without_special = without_special
        self._counters: dict[str, WordCounter] = defaultdict(WordCounter)
        self._tallies: dict[str, _Tally] = {}
        self._splitter = _hand_tuned_splitter(tokenizer)
        self._scratch = snippets.make_scratch()

    def add(self, lang: str, texts: pa.Array) -> None:
        counter = self._counters[lang]
        if self._splitter is not None:
            segments = engine_of(self._tokenizer).segments(texts, without_special=self._without_special)
            if segments.offsets[-1] <= snippets.MOST_COUNT:
                if lang not in self._tallies:
                    self._tallies[lang] = _Tally(counter, self._splitter, self._scratch)
                self._tallies[lang].add(segments)
                return
        count_pre_tokens(counter, texts, self._tokenizer, without_special=self._without_special)

    def words(self) -> dict[str, Words]:
        """Return a view of each language's pre-tokens, in no particular order."""
        while self._tallies:
            _, tally = self._tallies.popitem()
            tally.hand_over()
        return {lang: counter.words() for lang, counter in self._counters.items()}


def _hand_tuned_splitter(tokenizer: Tokenizer) -> Splitter | None:
    """Return a tokenizer's splitter, if it is one whose sure cuts are known."""
    stages = engine_of(tokenizer).stages
    if stages and isinstance(stages.pre_tokenizer, ByteLevel) and stages.pre_tokenizer.hand_tuned_split:
        return make_splitter(*stages.pre_tokenizer.hand_tuned_split)
    return None


class _Tally:
    """Counts snippets on their way to a counter of their pre-tokens. kernels/count/snippets.py says how."""

    def __init__(self, counter: WordCounter, splitter: Splitter, scratch: snippets.Scratch) -> None:
        self._counter = counter
        self._splitter = splitter
        self._scratch = scratch
        self._slot_count = 0
        self._slots = snippets.make_slots(0)
        self._size = 0  # of the text since the slots were made, which no count in them exceeds

    def add(self, segments: StringBuffers) -> None:
        text, offsets = segments
        self._make_room(int(offsets[-1]))
        scratch = self._scratch
        cursor = snippets.Cursor(segment=0, cut=0, scanned=1)
        while cursor.segment < len(offsets) - 1:
            passed, evicted, *reached = snippets.tally_snippets(
                text, offsets, cursor, self._splitter, self._slots, scratch
            )
            cursor = snippets.Cursor(*reached)
            self._split(text, scratch.passed, passed)
            self._split_slots(scratch.evicted, evicted)

    def hand_over(self) -> None:
        """Add what the slots hold to the counter. They are then of no more use."""
        self._split_slots(self._slots, self._slot_count)

    def _make_room(self, size: int) -> None:
        """Change to new slots if so much more text is worth more of them, or could overflow a count."""
        self._size += size
        wanted = min(max(1 << (self._size // TEXT_PER_SLOT).bit_length(), FEWEST_SLOTS), MOST_SLOTS)
        if wanted > self._slot_count or self._size > snippets.MOST_COUNT:
            self.hand_over()
            self._slot_count = min(2 * wanted, MOST_SLOTS)
            self._slots = snippets.make_slots(self._slot_count)
            self._size = size

    def _split_slots(self, slots: Array, past: int) -> None:
        first = 0
        while first < past:
            count, first = snippets.list_slots(slots, first, past, self._scratch.listed)
            self._split(slots, self._scratch.listed, count)

    def _split(self, text: Array, listed: snippets.Snippets, past: int) -> None:
        starts, ends, counts = np.empty((3, WORDS_PER_CALL), np.int64)
        room = CountedRanges(text, starts, ends, counts)
        first = place = 0
        while first < past:
            found, first, place = snippets.split_snippets(room, listed, first, past, place, self._splitter)
            self._counter.add_ranges(CountedRanges(text, starts[:found], ends[:found], counts[:found]))
