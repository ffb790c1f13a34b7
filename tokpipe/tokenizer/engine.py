"""The one interface through which the rest of tokpipe uses a tokenizer, whatever its model and whatever runs it."""

import enum
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.errors import UsageError
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.count.words import Words
from tokpipe.text.strings import StringBuffers, one_text
from tokpipe.tokenizer.definition import Definition, Stages
from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.models.base import SmallerVocabularies
from tokpipe.tokenizer.offsets import TextTokens
from tokpipe.tokenizer.segments import Segmenter
from tokpipe.tokenizer.training_record import TrainingRecord
from tokpipe.tokenizer.vocabulary import whole_characters

if TYPE_CHECKING:
    import pyarrow as pa


class Matched(enum.Enum):
    """Which special tokens are matched where a text spells them out."""

    NONE = enum.auto()
    MARKED = enum.auto()  # those with more than letters and digits, which no word of the text is by chance
    ALL = enum.auto()

    def among(self, stages: Stages) -> frozenset[str]:
        if self is Matched.NONE:
            return frozenset()
        return frozenset(token.text for token in stages.added if self is Matched.ALL or not token.text.isalnum())


class Engine(ABC):
    """Runs a tokenizer, and answers questions about it. Threads can share it.

    Where the tokenizer's model cannot answer a question, the answer is False or None.
    """

    def __init__(self, name: str, definition: Definition) -> None:
        self.name = name
        self.definition = definition
        self.vocabulary = definition.vocabulary
        self.stages = definition.stages
        # Whether the bytes of a text's ids, end to end, are always that text.
        self.is_lossless = self.stages is not None and self.stages.is_lossless
        # Returns its training.json, if it has one. Whoever loads or trains the tokenizer sets this.
        self.training_record: Callable[[], TrainingRecord | None] = lambda: None
        self._segmenters: dict[Matched, Segmenter] = {}

    def encode(
        self,
        texts: "pa.Array",
        *,
        allow_special: bool = False,
        bos_id: int | None = None,
        eos_id: int | None = None,
        out: NDArray[Any] | None = None,
    ) -> EncodedTexts:
        """Encode an array of large strings, with a BOS before each and an EOS after it if those are given.

        An engine that can write the ids straight into `out` does so if they are sure to fit, which saves a copy.
        """
        from tokpipe.text.arrays import with_padding

        _check_allow_special(allow_special)
        return self._encode(with_padding(texts, PADDING), allow_special, bos_id, eos_id, out)

    def encode_text(self, text: str, *, allow_special: bool = False) -> NDArray[Any]:
        """Return the ids of a user's string."""
        texts = one_text(text)
        _check_allow_special(allow_special)
        return self._encode(texts, allow_special, bos_id=None, eos_id=None, out=None).ids

    def encode_with_offsets(self, text: str, *, allow_special: bool = False) -> TextTokens:
        """Return the tokens of a user's string with their places in it, or raise UnsupportedError."""
        texts = one_text(text)
        _check_allow_special(allow_special)
        return self._encode_with_offsets(texts, allow_special)

    def place_tokens(self, texts: "pa.Array", as_text: Sequence[Sequence[int]]) -> PlacedTokens:
        """Encode some large strings with their special tokens, and tell which characters of its text each id has.

        An added token that starts at one of a text's places in `as_text` stays text. This may raise UnsupportedError.
        """
        if any(as_text):
            raise UnsupportedError(self.unsupported)
        return self._place_one_by_one(texts, allow_special=True)

    def place_plain_tokens(self, texts: "pa.Array") -> PlacedTokens:
        """Do what `place_tokens` does, but leave special tokens as text."""
        return self._place_one_by_one(texts, allow_special=False)

    def _place_one_by_one(self, texts: "pa.Array", allow_special: bool) -> PlacedTokens:
        placed = [self.encode_with_offsets(text, allow_special=allow_special) for text in texts.to_pylist()]
        ids, starts, ends = map(np.concatenate, zip(*placed, strict=True))
        return PlacedTokens(ids, np.cumsum([0, *(len(one.ids) for one in placed)]), starts, ends)

    @abstractmethod
    def _encode_with_offsets(self, text: StringBuffers, allow_special: bool) -> TextTokens:
        """Do the work of `encode_with_offsets`, whose arguments have been checked."""

    @abstractmethod
    def _encode(
        self,
        texts: StringBuffers,
        allow_special: bool,
        bos_id: int | None,
        eos_id: int | None,
        out: NDArray[Any] | None,
    ) -> EncodedTexts:
        """Do the work of `encode`, whose arguments have been checked. More bytes may follow the last text."""

    @abstractmethod
    def decode(self, ids: NDArray[np.int64]) -> str:
        """Return the text of some ids of the vocabulary, with special tokens spelled out."""

    def decode_batch(self, ids: NDArray[Any], bounds: NDArray[np.int64]) -> list[str]:
        """Return the text of each `ids[bounds[i]:bounds[i + 1]]`."""
        if self.stages is not None:
            return self.stages.decoder.decode_batch(ids, bounds, self.vocabulary)
        return [self.decode(ids[start:end]) for start, end in itertools.pairwise(bounds.tolist())]

    @abstractmethod
    def load_kernels(self, *, allow_special: bool = False) -> None:
        """Load all that encoding needs. Call it before workers are forked, so that they start ready."""

    @property
    def unsupported(self) -> str:
        """The feature that keeps the tokenizer off the kernels, in words. Empty if it runs on them."""
        return self.definition.unsupported

    @functools.cached_property
    def added_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.stages.added) if self.stages else frozenset()

    @property
    def keeps_most_text(self) -> bool:
        """Whether the ids give back all or nearly all of their text, so that they can be audited in its place."""
        return self.stages is not None and self.stages.model.keeps_most_text

    @property
    def keeps_every_character(self) -> bool:
        """Whether each character of any text is sure to be in a known token, if perhaps in another form or case."""
        stages = self.stages
        if stages is None or not stages.normalizer.keeps_every_character:
            return False
        return stages.pre_tokenizer.is_lossless and stages.model.is_lossless

    @property
    def model_drops_characters(self) -> bool:
        """Whether the model itself leaves out what it has no token for."""
        return self.stages is not None and self.stages.model.drops_characters

    @property
    def continuation_prefix(self) -> str:
        """What an entry that goes on with a word starts with, beside its text: `##` in BERT."""
        return "" if self.stages is None else self.stages.model.continuation_prefix

    @property
    def cuts_marks_off(self) -> bool:
        """Whether the split is known to cut combining marks off their letters."""
        return self.stages is not None and self.stages.pre_tokenizer.cuts_marks_off

    def unreachable_entries(self) -> NDArray[np.bool_] | None:
        """Return for each id whether it stands for a text of whole characters that is not encoded as that id."""
        if self.stages is None or not self.stages.model.entries_are_text:
            return None
        entries = self.vocabulary.entries
        ids = np.flatnonzero([bool(whole_characters(entry)) for entry in entries.to_pylist()])
        encoded = self.encode(entries.take(ids).view("large_string"), allow_special=True)
        unreachable = np.zeros(len(entries), bool)
        unreachable[ids] = encoded.differs_from(ids)
        return unreachable

    def smaller_vocabularies(self) -> SmallerVocabularies | None:
        """Return what each id would cost if the vocabulary were cut down."""
        return None if self.stages is None else self.stages.model.smaller_vocabularies()

    def pre_tokens(self, texts: "pa.Array", *, without_special: bool = False) -> Iterator[Words]:
        """Yield the pre-tokens of some large strings in order, each with a count of 1, without the added tokens.

        Each yield may overwrite the one before. The rest is as in `segments`.
        """
        data, offsets = self.segments(texts, without_special=without_special)
        assert self.stages is not None
        return self.stages.pre_tokenizer.pre_tokens(data, offsets)

    def segments(self, texts: "pa.Array", *, without_special: bool = False) -> StringBuffers:
        """Return the normalized text between the added tokens of some large strings, end to end and padded.

        Special tokens stay text, unless `without_special`; and even then one that is a plain word, such as PAD.
        A tokenizer without stages raises UnsupportedError.
        """
        from tokpipe.text.arrays import buffers

        if self.stages is None:
            raise UnsupportedError(self.unsupported)
        segmenter = self._segmenter(self.stages, Matched.MARKED if without_special else Matched.NONE)
        return segmenter.without_added_tokens(buffers(texts))

    def _segmenter(self, stages: Stages, matched: Matched) -> Segmenter:
        if matched not in self._segmenters:
            self._segmenters[matched] = Segmenter(stages, matched.among(stages))
        return self._segmenters[matched]


def _check_allow_special(allow_special: Any) -> None:
    if not isinstance(allow_special, bool):
        raise UsageError(f"allow_special must be True or False, not {allow_special!r}.")
