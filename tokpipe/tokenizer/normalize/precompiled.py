"""The normalizers that go by SentencePiece's precompiled rules."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.normalize.charsmap import Charsmap, make_charsmap
from tokpipe.kernels.normalize.graphemes import grapheme_classes
from tokpipe.kernels.normalize.precompiled import Spacing, normalize_as_sentencepiece, normalize_as_tokenizers
from tokpipe.kernels.text.trie import Trie, make_trie
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.on_kernels import written_anew
from tokpipe.tokenizer.stretches import Stretches

_UNIT_BYTES = 4
_DAMAGED = "has a normalizer whose precompiled rules are cut short or damaged"


class Rules(NamedTuple):
    """Precompiled rules: a trie, and the replacements that it points to."""

    units: Array
    replacements: bytes

    @classmethod
    def parse(cls, content: bytes) -> "Rules":
        """Read rules as they are stored: the size of the trie, the trie, and the replacements."""
        trie_size = int.from_bytes(content[:_UNIT_BYTES], "little")
        trie_end = _UNIT_BYTES + trie_size
        if not trie_size or trie_size % _UNIT_BYTES or trie_end > len(content):
            raise BadTokenizerError(_DAMAGED)
        replacements = content[trie_end:]
        try:
            replacements.decode()
        except UnicodeDecodeError:
            raise BadTokenizerError(_DAMAGED) from None
        return cls(np.frombuffer(content[_UNIT_BYTES:trie_end], "<u4").copy(), replacements)


NO_RULES = Rules(np.zeros(1, np.uint32), b"")


@dataclass(frozen=True, eq=False)
class Precompiled(Normalizer):
    """The rules as tokenizers applies them."""

    rules: Rules

    def normalize(self, text: Stretches) -> Stretches:
        return written_anew(text, normalize_as_tokenizers, self._charsmap, grapheme_classes())

    @functools.cached_property
    def _charsmap(self) -> Charsmap:
        return make_charsmap(*self.rules, always_look_at=np.zeros(0, np.int64))


@dataclass(frozen=True, eq=False)
class SentencePieceNormalizer(Normalizer):
    """All that sentencepiece does to a text, but for marking its blanks."""

    rules: Rules
    symbols: Sequence[str]  # the user's own, which stay as they are
    squeezes_blanks: bool
    adds_blank: bool
    blank_goes_last: bool
    marks_blanks: bool

    def normalize(self, text: Stretches) -> Stretches:
        return written_anew(text, normalize_as_sentencepiece, *self._tables)

    @functools.cached_property
    def _tables(self) -> tuple[Charsmap, Trie, Spacing]:
        has_work = self.squeezes_blanks or self.rules is not NO_RULES
        symbols = self.symbols if has_work else []
        first_points = np.array([ord(symbol[0]) for symbol in symbols], np.int64)
        spacing = Spacing(
            squeezes=self.squeezes_blanks,
            adds_before=self.adds_blank and not self.blank_goes_last,
            adds_after=self.adds_blank and self.blank_goes_last,
            mark_is_blank=self.marks_blanks,
            blank=padded(b" "),
        )
        return make_charsmap(*self.rules, first_points), make_trie(symbols, range(len(symbols))), spacing
