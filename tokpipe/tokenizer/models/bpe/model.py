"""The BPE model, and the stages that make a byte-level BPE tokenizer of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.kernels.bpe_encode.merges import merges_of_ranks
from tokpipe.kernels.bpe_encode.undo import undo_merges
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.models.base import Model, ReplayStep, SegmentEncoder, SmallerVocabularies
from tokpipe.tokenizer.models.bpe.replay import replay
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize.base import PreTokenizer
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.vocabulary import EntryBytes

# The columns of an array of merges.
HALVES = slice(0, 2)
RESULT = 2

NO_ID = -1
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}


@dataclass(frozen=True, eq=False)
class Bpe(Model):
    """Starts from a pre-token's bytes, and merges the pair of the lowest rank until no pair has a merge."""

    entry_bytes: EntryBytes
    entry_ids: NDArray[Any]  # the ids that a pre-token can give, which those of most added tokens are not
    byte_ids: NDArray[Any]  # by byte; NO_ID for one that has no token
    listed_merges: NDArray[Any] | None  # as in `merge_list`; None if the ids are the ranks
    ignore_merges: bool = False  # a pre-token that spells an entry becomes it, whatever the merges say

    def make_encoder(self, pre_tokenizer: PreTokenizer, dtype: np.dtype[Any]) -> SegmentEncoder:
        from tokpipe.tokenizer.models.bpe.encoder import Encoder  # it imports this module

        assert isinstance(pre_tokenizer, ByteLevel)
        return Encoder(self, pre_tokenizer, dtype)

    @property
    def missing_bytes(self) -> list[int]:
        """The bytes that UTF-8 uses and the vocabulary lacks."""
        return [byte for byte in np.flatnonzero(self.byte_ids == NO_ID).tolist() if byte not in _NEVER_IN_UTF8]

    @property
    def is_lossless(self) -> bool:
        return not self.missing_bytes

    @property
    def drops_characters(self) -> bool:
        return not self.is_lossless

    @property
    def keeps_most_text(self) -> bool:
        return True

    @property
    def entries_are_text(self) -> bool:
        return True

    def notes(self) -> list[str]:
        if not self.missing_bytes:
            return []
        listed = " ".join(f"0x{byte:02X}" for byte in self.missing_bytes)
        return [f"It has no token for the bytes {listed}. As in Hugging Face, they are dropped."]

    def merge_list(self) -> NDArray[Any]:
        return self._merges_by_id() if self.listed_merges is None else self.listed_merges

    def one_merge_per_entry(self) -> NDArray[Any]:
        """Return one merge for each entry that merges make, even if the file lists every way to make it."""
        if self.listed_merges is None:
            return self._merges_by_id()
        most_ways = np.bincount(self.listed_merges[:, RESULT]).max(initial=0)
        return self._merges_by_id() if most_ways > 1 else self.listed_merges

    def smaller_vocabularies(self) -> SmallerVocabularies:
        """Cut the vocabulary down by dropping its last merges, which leaves a BPE model too."""
        merges = np.ascontiguousarray(self.one_merge_per_entry(), np.int64)
        full_size = self.entry_bytes.vocab_size
        smallest_size = full_size - len(merges)

        def costs_at(size: int) -> NDArray[np.int32]:
            costs = np.ones(full_size, np.int32)
            undo_merges(merges, size - smallest_size, costs)
            return costs

        return SmallerVocabularies(smallest_size, costs_at)

    def replay(self, pre_tokens: Iterable[bytes]) -> list[ReplayStep]:
        entries = self.entry_bytes.as_arrow().to_pylist()
        merges = self.merge_list().tolist()
        rules = {(left, right): (rank, result) for rank, (left, right, result) in enumerate(merges)}
        whole_ids = self.entry_ids.tolist() if self.ignore_merges else []
        byte_ids = self.byte_ids.tolist()
        words = [[byte_ids[byte] for byte in pre_token if byte_ids[byte] != NO_ID] for pre_token in pre_tokens]
        return replay("Bytes", words, rules, {entries[entry_id]: entry_id for entry_id in whole_ids}, entries)

    def _merges_by_id(self) -> NDArray[Any]:
        """Return the merges that the entries imply if their ids are taken for ranks."""
        return merges_of_ranks(self.byte_ids, self.entry_ids, self.entry_bytes.data, self.entry_bytes.offsets)


@dataclass(frozen=True)
class ByteLevelBpe(Stages):
    """The stages of a byte-level BPE tokenizer."""

    normalizer: StandardNormalizer
    pre_tokenizer: ByteLevel
    model: Bpe
    decoder: ByteLevelDecoder


def bpe_of(engine: Engine) -> ByteLevelBpe | None:
    """Return a tokenizer's stages if it is byte-level BPE."""
    return engine.stages if isinstance(engine.stages, ByteLevelBpe) else None


def why_not_bpe(engine: Engine) -> str:
    """Return what a tokenizer uses that keeps `bpe_of` from giving its stages, in words."""
    return engine.unsupported if engine.stages is None else engine.stages.model.description
