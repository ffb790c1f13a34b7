"""The one interface through which the rest of tokpipe uses a tokenizer."""

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from tokpipe.kernels.count.words import Words


class EncodedTexts(NamedTuple):
    ids: NDArray[Any]
    bounds: NDArray[np.int64]


class SmallerVocabularies(NamedTuple):
    smallest_size: int
    costs_at: Callable[[int], NDArray[np.int32]]


class Engine:  # SHIM: thin over the private members of Tokenizer
    def __init__(self, tokenizer: Any) -> None:
        self.old, self.definition = tokenizer, tokenizer._definition
        definition = self.definition
        self.name: str = tokenizer.engine
        self.unsupported: str = definition.lacking
        self.is_lossless: bool = tokenizer._is_lossless
        self.keeps_most_text = definition.model is not None
        self.cuts_marks_off = getattr(definition.model and definition.model.split, "family", None) in ("gpt2", "cl100k")
        self.vocabulary = Vocabulary(
            definition.spellings, definition.special, definition.unknown_id, tokenizer._eos, tokenizer._bos
        )

    def encode(
        self,
        texts: pa.Array,
        *,
        allow_special: bool = False,
        bos_id: int | None = None,
        eos_id: int | None = None,
        out: NDArray[Any] | None = None,
    ) -> EncodedTexts:
        return EncodedTexts(*self.old._encode(texts, allow_special, bos_id, eos_id, out))

    def decode(self, ids: NDArray[np.int64]) -> str:
        return str(self.old.decode(ids))

    def load_kernels(self, *, allow_special: bool = False) -> None:
        self.old._load_kernels(allow_special)

    @functools.cached_property
    def _pre_tokenizer(self) -> Any:
        from tokpipe.tokenizer.pretokenize.pretokenizer import PreTokenizer

        return PreTokenizer(self.definition.model)

    def pre_tokens(self, texts: pa.Array) -> Iterator["Words"]:
        yield from self._pre_tokenizer.pieces(texts)

    def unreachable_entries(self) -> NDArray[np.bool_] | None:
        if self.definition.model is None:
            return None
        entries = self.vocabulary.entries
        whole = [bool(one) and one.decode(errors="ignore").encode() == one for one in entries.to_pylist()]
        numbers = np.flatnonzero(whole)
        ids, bounds = self.encode(entries.take(numbers).view(pa.large_string()), allow_special=True)
        found = np.zeros(len(entries), bool)
        found[numbers] = (np.diff(bounds) != 1) | (np.append(ids, 0)[bounds[:-1]] != numbers)
        return found

    def smaller_vocabularies(self) -> SmallerVocabularies | None:
        if self.definition.model is None:
            return None
        from tokpipe.kernels.count.measure import undo_merges
        from tokpipe.tokenizer.models.bpe.encoder import making_merges

        merges, full = np.ascontiguousarray(making_merges(self.definition.model), np.int64), self.vocabulary.size

        def costs_at(size: int) -> NDArray[np.int32]:
            costs = np.ones(full, np.int32)
            undo_merges(merges, len(merges) - (full - size), costs)
            return costs

        return SmallerVocabularies(full - len(merges), costs_at)
