"""Extending BPE over characters, as Llama 2, Mistral and Gemma have it.

The merge loop starts from bytes. So it is given the merges that make each character of the sample, and then those that
make the base's tokens. New merges rank after all old ones, and no old merge has a new character. So a text is first
encoded as before, and then only gets shorter.
"""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.formats.sentencepiece_file import MARK
from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.models.bpe import BYTE_ORDER
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.stretches import as_words
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.bpe.numbering import renumbered_merges, token_bytes
from tokpipe.training.extension import leading_mark
from tokpipe.training.extension.derivations import encode_words, merges_behind, spell_out
from tokpipe.training.extension.extension import Continuation, Extension, NewEntry
from tokpipe.training.extension.new_characters import character_worths, with_characters
from tokpipe.training.extension.units import unit_splitter
from tokpipe.training.fewest_tokens.characters import character_counts

if TYPE_CHECKING:
    from tokpipe.training.bpe.merges import Merge, Parity, Rules


class CharacterExtension(Extension):
    """Adds characters and merges to a base that has bytes, or an unknown token, for the characters that it lacks."""

    context = "\n"  # at the start of a text, an entry would get a ▁

    def __init__(self, base: Tokenizer, start: Tokenizer, added: Sequence[AddedToken]) -> None:
        self._model = _model_of(start)
        super().__init__(base, start, added)
        if self.words and leading_mark.normalizer_marks(self._document):
            self.added = [token._replace(normalized=not token.special) for token in self.added]

    def check_words(self, untrained: Tokenizer) -> None:
        """Refuse a domain word with which a text would not decode as it does with the base."""
        words = [word for word in self.words for _ in range(2)]
        texts = [text for word in self.words for text in (word, f"a {word}.")]
        before = self.start.decode_batch(self.start.encode_batch(texts))
        after = untrained.decode_batch(untrained.encode_batch(texts))
        for word, text, old, new in zip(words, texts, before, after, strict=True):
            if new not in (old, text):
                remedy = "Give it without its leading blank." if word.startswith(" ") else "Leave it out."
                raise UsageError(f"With the word {word!r}, {self.base.name} would decode {text!r} as {new!r}. {remedy}")

    def splitter(self, untrained: Tokenizer) -> Tokenizer:
        added = [*self._stages.added, *self.added]
        return unit_splitter(self._document, added)

    def continuation(self, words: Words, rules: "Rules", parity: "Parity | None") -> Continuation:
        model = self._model
        # The words of a development set are merged too, but earn a character nothing.
        counts = words.counts if parity is None else words.counts * (parity.groups <= parity.languages)
        earned = character_counts(words._replace(counts=counts))
        present = character_counts(words._replace(counts=np.ones_like(counts)))
        characters = {character: earned.get(character, 0) for character in present}
        names = {*self._document["model"]["vocab"], *(token.text for token in self.added)}
        lacking = {character: count for character, count in characters.items() if character not in names}
        worths = character_worths(lacking, model.byte_ids, rules.min_count, rules.longest)

        known = characters.keys() & model.vocab.keys()
        given, numbers = spell_out(known | worths.keys())
        old_numbers = {model.vocab[character]: numbers[character] for character in known}
        given += renumbered_merges(merges_behind(model, words), old_numbers, len(BYTE_ORDER) + len(given))
        # Any other character is left in bytes, or in a part that it shares with one of these. Neither may be merged.
        ascii_entries = {ord(character) for character in numbers if character.isascii()}
        own_rules = rules._replace(
            given=given,
            whole_characters=True,
            taken=[name.encode() for name in names],
            barred=[byte for byte in BYTE_ORDER if byte not in ascii_entries],
        )
        return _MergesAndCharacters(own_rules, worths)

    def unreachable(self, extended: Tokenizer, entries: Sequence[NewEntry]) -> list[NewEntry]:
        """The model alone is asked, as a ▁ before the text would hide each entry that goes on with a word."""
        encoded = encode_words(_model_of(extended), _as_table([entry.name for entry in entries]))
        is_unreachable = encoded.differs_from(self.start.vocab_size + np.arange(len(entries)))
        return [entries[place] for place in np.flatnonzero(is_unreachable).tolist()]

    def _old_id(self, token: AddedToken) -> int | None:
        old_id: int | None = self._document["model"]["vocab"].get(token.text)
        return old_id

    def _old_ids_of(self, texts: Sequence[str]) -> list[list[int]]:
        ids, bounds, _ = encode_words(self._model, _as_table([text.replace(" ", MARK) for text in texts]))
        return [ids[start:end].tolist() for start, end in itertools.pairwise(bounds)]

    def _with_words(self, document: Json) -> Json:
        return leading_mark.with_words(document, self.words) if self.words else document


class _MergesAndCharacters(NamedTuple):
    """The continuation in which characters that the base lacks compete with the merges for the new entries."""

    rules: "Rules"
    worths: dict[str, int]  # of those characters

    def entries(self, found: Sequence["Merge"], room: int) -> list[NewEntry]:
        tokens = token_bytes([*self.rules.given, *(merge.pair for merge in found)])
        merged = []
        for merge in found:
            left = tokens[merge.left].decode()
            right = tokens[merge.right].decode()
            merged.append(NewEntry(left + right, (left + right).encode(), (left, right)))
        return with_characters(merged, [merge.occurrences for merge in found], self.worths)[:room]


def _as_table(names: list[str]) -> Words:
    return as_words(names, [1] * len(names))


def _model_of(tokenizer: Tokenizer) -> CharacterBpe:
    stages = engine_of(tokenizer).stages
    assert stages is not None and isinstance(stages.model, CharacterBpe)
    return stages.model
