"""Making a tokenizer from the settings and a list of merges."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.models.bpe import BYTE_ORDER, bpe_of, new_tokenizer_json
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.added_tokens import added_tokens, warn_of_accents
from tokpipe.training.bpe.numbering import Pair, token_bytes
from tokpipe.training.size import room_left
from tokpipe.training.word_split import blaming_the_split, phrase_split, warn_of_splitting, word_split

if TYPE_CHECKING:
    from tokpipe.training.extension.extension import Extension, NewEntry


class TokenizerBuilder:
    """Holds all of a tokenizer that is settled before training. Making one refuses settings that give no tokenizer."""

    def __init__(self, settings: Training, base: Tokenizer | None = None) -> None:
        self._settings = settings
        added = added_tokens(settings)
        self.extension = _load_extension(base, settings, added) if base else None
        self.added = self.extension.added if self.extension else added
        self.wanted_merges = self._room_for_merges()
        self.untrained = self.build_extended([], "start") if self.extension else self.build([], "start")
        if self.extension:
            self.extension.check_words(self.untrained)
        warn_of_splitting(settings, self.untrained)
        if bpe_of(engine_of(self.untrained)):  # only a byte-level decoder reads accents as bytes
            warn_of_accents(self.added)

    def build(self, merges: Sequence[Pair], name: str, *, phrases: bool = False) -> Tokenizer:
        """Return a new tokenizer with these merges. With `phrases` it has SuperBPE's split, which spans spaces."""
        with _as_usage_errors():
            return Tokenizer(Stored(self._new_json(merges, phrases)), name)

    def build_extended(self, entries: Sequence["NewEntry"], name: str) -> Tokenizer:
        """Return the base with these new entries."""
        assert self.extension is not None
        with _as_usage_errors():
            return Tokenizer(self.extension.extend(entries), name)

    def _room_for_merges(self) -> int:
        """Return how many entries --vocab-size leaves for new merges."""
        settings = self._settings
        fixed = self.extension.size_without_merges if self.extension else len(BYTE_ORDER) + len(self.added)
        room = room_left(settings, fixed)
        if settings.super_after is not None and settings.super_after >= room:
            raise UsageError(f"--super-after must be below the {room:,} merges that --vocab-size leaves.")
        return room

    def _new_json(self, merges: Sequence[Pair], phrases: bool) -> bytes:
        """Return a tokenizer.json whose ids are the bytes, the merges, the domain words and the special tokens."""
        entries = token_bytes(merges)
        halves = np.fromiter(itertools.chain.from_iterable(merges), np.int32).reshape(-1, 2)
        results = np.arange(len(BYTE_ORDER), len(entries), dtype=np.int32)
        added = [token._replace(id=token_id) for token_id, token in enumerate(self.added, len(entries))]
        return new_tokenizer_json(
            entries,
            np.column_stack([halves, results]),
            added=added,
            split=phrase_split(self._settings) if phrases else word_split(self._settings),
            normalizers=self._settings.normalize,
        )


def _load_extension(base: Tokenizer, settings: Training, added: Sequence[AddedToken]) -> "Extension":
    from tokpipe.training.extension.choosing import extension_for  # loads the kernels of every kind of base

    return extension_for(base, settings, added)


@contextlib.contextmanager
def _as_usage_errors() -> Iterator[None]:
    """Blame the settings for a tokenizer that cannot be loaded."""
    try:
        with blaming_the_split():
            yield
    except BadTokenizerError as error:
        raise UsageError(f"The tokenizer {error}. Spell special tokens unlike any word, as in <|name|>.") from None
