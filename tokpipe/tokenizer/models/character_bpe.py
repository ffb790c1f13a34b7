"""BPE that starts from characters, as in Llama 2, Mistral and Gemma."""

import itertools
import threading
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_encode.merges import LEFT, RIGHT, make_merges_of_ids
from tokpipe.kernels.bpe_encode.pair_table import make_pair_table
from tokpipe.kernels.count.words import WordCounter
from tokpipe.kernels.text.ascii import BLANK
from tokpipe.kernels.text.trie import make_trie
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, POINTS
from tokpipe.kernels.word_encode.character_bpe import STARTS_FROZEN, BpeTables, encode_bpe, make_scratch, make_waiting
from tokpipe.kernels.word_encode.tokens import NO_ID, Tokens
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.base import ReplayStep
from tokpipe.tokenizer.models.bpe.merge_list import read_merges
from tokpipe.tokenizer.models.bpe.replay import replay
from tokpipe.tokenizer.models.word_stages import stages_around
from tokpipe.tokenizer.models.words import WordKernel, WordModel, byte_ids_of, without_ids
from tokpipe.tokenizer.stretches import Stretches, as_words
from tokpipe.tokenizer.vocabulary import EntryBytes

_ASCII = FIRST_CONTINUATION  # the number of its characters
_BEYOND_ASCII = np.r_[0x80:0xC0, 0xC2:0xF5]  # the other bytes that UTF-8 uses


@dataclass(frozen=True, eq=False)
class CharacterBpe(WordModel):
    """Starts from a pre-token's characters, and merges the pair of the lowest rank until no pair has a merge."""

    description = "BPE over characters"

    entry_bytes: EntryBytes
    vocab: dict[str, int]
    merges: Array  # as in `merge_list`
    ranks: Array  # by merge, ascending. In a SentencePiece model several merges have the same
    byte_ids: Array
    unknown_id: int  # or NO_ID
    fuses_unknown: bool
    ignore_merges: bool = False  # a pre-token that spells an entry becomes it, whatever the merges say
    frozen: dict[str, int] = field(default_factory=dict)  # entries that are taken whole, and never merged

    def make_kernel(self) -> WordKernel:
        tables = self._make_tables()
        per_thread = threading.local()

        def encode(words: Stretches, out: Tokens) -> int:
            if not hasattr(per_thread, "waiting"):
                per_thread.waiting = make_waiting()
            scratch = make_scratch(words.longest, with_places=len(out.starts) > 0)
            return encode_bpe(words.for_kernels(), tables, per_thread.waiting, scratch, out)

        return encode

    def without(self, ids: Collection[int]) -> "CharacterBpe":
        return replace(self, vocab=without_ids(self.vocab, ids)) if self.ignore_merges else self

    @property
    def drops_characters(self) -> bool:
        return self.unknown_id == NO_ID and not self._covers_all_characters()

    def notes(self) -> list[str]:
        if not self.drops_characters:
            return []
        return ["It has no unknown token. As in Hugging Face, characters that it lacks are dropped."]

    def sure_cuts(self, mark: str) -> Array | None:
        """A cut is sure between two characters if no merge has its seam there, and nothing else ties them."""
        halves = self.merges[:, [LEFT, RIGHT]]
        stand_ins = np.append(self.byte_ids, self.unknown_id)  # whose names are not their text
        if self.ignore_merges or np.isin(halves, stand_ins, kind="table").any():
            return None
        may_cut = np.ones((256, 256), bool)
        may_cut[:, FIRST_CONTINUATION : LAST_CONTINUATION + 1] = False
        for before, after in self._seams(mark):
            may_cut[before, after] = False
        for name in self.frozen:
            for pair in itertools.pairwise(name):
                spellings = [{character, character.replace(mark, " ")} for character in pair]
                for left, right in itertools.product(*spellings):
                    may_cut[left.encode()[-1], right.encode()[0]] = False
        if not self._covers_all_characters():  # unknown characters fuse, or their neighbours meet
            is_known = np.zeros(256, bool)
            is_known[:_ASCII] = [chr(byte).replace(" ", mark) in self.vocab for byte in range(_ASCII)]
            may_cut[:, ~is_known] = False
            may_cut[~is_known, :] &= self.unknown_id != NO_ID
        return may_cut

    def merge_list(self) -> NDArray[Any]:
        return self.merges

    def replay(self, pre_tokens: Iterable[bytes]) -> list[ReplayStep]:
        entries = self.entry_bytes.as_arrow().to_pylist()
        unmerged = replace(self, merges=self.merges[:0], ranks=self.ranks[:0], ignore_merges=False).make_kernel()
        words = []
        for pre_token in pre_tokens:
            none = np.empty(0, np.int64)
            symbols = Tokens(np.empty(len(pre_token), np.uint32), np.zeros(2, np.int64), none, none)
            unmerged(Stretches.from_string(pre_token.decode()), symbols)
            words.append(symbols.ids[: symbols.bounds[1]].tolist())
        merges = zip(self.merges.tolist(), self.ranks.tolist(), strict=True)
        rules = {(left, right): (rank, result) for (left, right, result), rank in merges}
        whole_words = {entries[entry_id]: entry_id for entry_id in self.vocab.values()} if self.ignore_merges else {}
        return replay("Characters", words, rules, whole_words, entries)

    def _seams(self, mark: str) -> Iterator[tuple[Array, Array]]:
        """Return the bytes before and after the seam of each merge, for each way to spell a mark on either side."""
        text, bounds, ids = as_words(self.vocab, self.vocab.values())
        content = mark.encode()

        def spellings(places: Array, mark_places: Array, half: int) -> tuple[Array, Array]:
            as_named, as_blank = np.zeros((2, self.entry_bytes.vocab_size), np.uint8)
            is_mark = np.logical_and.reduce([text[mark_places + k] == byte for k, byte in enumerate(content)])
            as_named[ids] = text[places]
            as_blank[ids] = np.where(is_mark, BLANK, text[places])
            return as_named[self.merges[:, half]], as_blank[self.merges[:, half]]

        last_bytes = spellings(bounds[1:] - 1, bounds[1:] - len(content), LEFT)
        first_bytes = spellings(bounds[:-1], bounds[:-1], RIGHT)
        return itertools.product(last_bytes, first_bytes)

    def _covers_all_characters(self) -> bool:
        """Return whether each character has an entry, or a token for each of its bytes."""
        lacks_byte = self.byte_ids == NO_ID
        lacking_ascii = np.flatnonzero(lacks_byte[:_ASCII]).tolist()
        return not lacks_byte[_BEYOND_ASCII].any() and all(chr(byte) in self.vocab for byte in lacking_ascii)

    def _make_tables(self) -> BpeTables:
        characters = {ord(name): entry_id for name, entry_id in self.vocab.items() if len(name) == 1}
        character_ids = np.zeros(POINTS, np.int32)
        character_ids[list(characters)] = np.array(list(characters.values())) + 1
        character_ids[[ord(name[0]) for name in self.frozen]] |= STARTS_FROZEN
        whole_entries = WordCounter()
        if self.ignore_merges:
            whole_entries.add(as_words(self.vocab, self.vocab.values()))
        merges = make_merges_of_ids(self.merges, self.ranks)
        return BpeTables(
            character_ids=character_ids,
            byte_ids=self.byte_ids,
            unknown_id=self.unknown_id,
            fuses_unknown=self.fuses_unknown,
            merges=merges,
            pair_table=make_pair_table(merges),
            frozen=make_trie(self.frozen, self.frozen.values()),
            whole_entries=whole_entries.index(),
        )


def read_character_bpe(file: TokenizerJson) -> Stages:
    """Return the stages of a BPE tokenizer that is not byte-level, or raise UnsupportedError."""
    if file.model.get("unk_token") is not None and file.unknown_id is None:
        raise UnsupportedError("an unknown token that is not in the vocabulary")
    vocab_ids = np.fromiter(file.vocab.values(), np.int64, len(file.vocab))
    merges = read_merges(file.model["merges"], file.vocab, vocab_ids)
    model = CharacterBpe(
        entry_bytes=file.entry_bytes(),
        vocab=file.vocab,
        merges=merges,
        ranks=np.arange(len(merges)),
        byte_ids=byte_ids_of(file.vocab, bool(file.model.get("byte_fallback"))),
        unknown_id=NO_ID if file.unknown_id is None else file.unknown_id,
        fuses_unknown=bool(file.model.get("fuse_unk")),
        ignore_merges=bool(file.model.get("ignore_merges")),
    )
    return stages_around(model, file)
