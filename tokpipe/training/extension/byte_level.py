"""Extending byte-level BPE."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.models.bpe import BYTE_ORDER, ByteLevelBpe, bpe_of, to_characters
from tokpipe.tokenizer.vocabulary import AddedToken, whole_characters
from tokpipe.training.bpe.numbering import Pair, renumbered_merges, token_bytes
from tokpipe.training.extension.extension import Continuation, Extension, NewEntry

if TYPE_CHECKING:
    from tokpipe.training.bpe.merges import Merge, Parity, Rules


class ByteExtension(Extension):
    """Adds merges to a base whose pre-tokens are the words, and whose bytes are the merge loop's."""

    @property
    def has_other_split(self) -> bool:
        return self.base is not self.start

    def splitter(self, untrained: Tokenizer) -> Tokenizer:
        return untrained

    def continuation(self, words: Words, rules: "Rules", parity: "Parity | None") -> Continuation:
        model = _bpe_of(self.start).model
        numbers = {int(model.byte_ids[byte]): number for number, byte in enumerate(BYTE_ORDER)}
        given = renumbered_merges(model.one_merge_per_entry().tolist(), numbers, first_number=len(BYTE_ORDER))
        # No new merge may make an entry a second time.
        without_merge = set(engine_of(self.start).vocabulary.entries.to_pylist()).difference(token_bytes(given))
        missing_bytes = np.flatnonzero(model.byte_ids < 0).tolist()
        return _OnlyMerges(rules._replace(given=given, taken=[*rules.taken, *without_merge], barred=missing_bytes))

    def unreachable(self, extended: Tokenizer, entries: Sequence[NewEntry]) -> list[NewEntry]:
        """An entry is unreachable where the split would cut its text, for one."""
        encoded = self._encode_entries(extended, entries)
        first_id = self.start.vocab_size
        return [entries[place] for place, ids in encoded.items() if ids != [first_id + place]]

    def _old_id(self, token: AddedToken) -> int | None:
        return self.start.token_id(token.text)

    def _can_share_id(self, word: str) -> bool:
        # tokenizer.json lists any other entry under a name that is not its text, so that word needs a new id.
        return to_characters(word.encode()) == word

    def _old_ids_of(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.base.encode(text) for text in texts]

    def _old_ids_of_entries(self, entries: Sequence[NewEntry]) -> list[list[int]]:
        old_ids = super()._old_ids_of_entries(entries)
        if self.has_other_split:  # under its own split, the base may cut an entry elsewhere
            for place, ids in self._encode_entries(self.base, entries).items():
                old_ids[place] = ids
        return old_ids

    def _encode_entries(self, tokenizer: Tokenizer, entries: Sequence[NewEntry]) -> dict[int, list[int]]:
        """Return by its place the ids of each entry that some text reaches the merges as."""
        texts = {}
        for place, entry in enumerate(entries):
            lacks_blank = self._puts_blank_first and not entry.content.startswith(b" ")
            if not lacks_blank and (text := whole_characters(entry.content)):
                texts[place] = text
        return dict(zip(texts, tokenizer.encode_batch(texts.values()).to_pylist(), strict=True))

    @functools.cached_property
    def _puts_blank_first(self) -> bool:
        pre_tokenizer = _bpe_of(self.base).pre_tokenizer
        # A Metaspace step does so in a tokenizer that was extended with another split.
        return pre_tokenizer.prefix_space or any(step["type"] == "Metaspace" for step in pre_tokenizer.before)


class _OnlyMerges(NamedTuple):
    """The continuation in which each new entry is a merge."""

    rules: "Rules"

    def entries(self, found: Sequence["Merge"], room: int) -> list[NewEntry]:
        pairs: list[Pair] = [merge.pair for merge in found[:room]]
        tokens = token_bytes([*self.rules.given, *pairs])
        entries = []
        for left, right in pairs:
            left_name = to_characters(tokens[left])
            right_name = to_characters(tokens[right])
            entries.append(NewEntry(left_name + right_name, tokens[left] + tokens[right], (left_name, right_name)))
        return entries


def _bpe_of(tokenizer: Tokenizer) -> ByteLevelBpe:
    bpe = bpe_of(engine_of(tokenizer))
    assert bpe is not None
    return bpe
