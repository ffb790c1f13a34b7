"""The interface of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.pretokenize.base import PreTokenizer
from tokpipe.tokenizer.vocabulary import EntryBytes

if TYPE_CHECKING:
    from tokpipe.kernels.pretokenize.segments import Segments
    from tokpipe.tokenizer.stretches import Stretches


class SegmentEncoder(Protocol):
    """A model with the tables that it encodes by. Several threads may call it at once."""

    def encode(self, data: NDArray[np.uint8], segments: "Segments", out: NDArray[Any]) -> EncodedTexts:
        """Split and encode each segment of a padded buffer. Its ids end with the token that follows it, if any.

        The ids may be written to the start of `out` if they fit.
        """

    def place(self, pre_tokens: "Stretches") -> PlacedTokens:
        """Encode some pre-tokens, and tell where in them each token is."""


class SmallerVocabularies(NamedTuple):
    """The sizes that a vocabulary can be cut down to, and what its entries would cost then."""

    smallest_size: int
    costs_at: Callable[[int], NDArray[np.int32]]  # for a size, the number of tokens that each id becomes


class ReplayStep(NamedTuple):
    """A text's tokens at one point on the way to its ids."""

    title: str
    tokens: list[bytes]


class Model(ABC):
    """The stage of a tokenizer that turns pre-tokens into ids.

    A model needs only `entry_bytes` and `make_encoder`. By default the other members promise nothing.
    """

    entry_bytes: EntryBytes  # of all ids, those of the added tokens included
    description = "a model of its own"  # in a message

    @abstractmethod
    def make_encoder(self, pre_tokenizer: PreTokenizer, dtype: np.dtype[Any]) -> SegmentEncoder:
        """Build what encoding needs. This is the place to import kernels.

        The encoder also does the pre-tokenizer's cutting, so that one kernel can do both without a list of pre-tokens.
        """

    @property
    def is_lossless(self) -> bool:
        """Whether the bytes of a pre-token's ids, end to end, are always that pre-token."""
        return False

    @property
    def keeps_most_text(self) -> bool:
        """Whether a tokenizer with this model gives back all or nearly all of a text. BERT's, say, does not."""
        return False

    @property
    def drops_characters(self) -> bool:
        """Whether it has no token at all for some characters."""
        return False

    @property
    def continuation_prefix(self) -> str:
        """What an entry that goes on with a word starts with, beside its text."""
        return ""

    @property
    def entries_are_text(self) -> bool:
        """Whether an entry's bytes are a text that should give that entry. WordPiece's `##ing`, say, is not."""
        return False

    def without(self, ids: Collection[int]) -> "Model":
        """Return the model that never gives these special tokens for a text, or this one if it does not."""
        return self

    def notes(self) -> list[str]:
        """Return the sentences that a user of this model should be warned with."""
        return []

    def smaller_vocabularies(self) -> SmallerVocabularies | None:
        """Return what each id would cost if the vocabulary were cut down, if that can be known."""
        return None

    def merge_list(self) -> NDArray[Any] | None:
        """Return a row of left id, right id and resulting id for each merge, by rank, if the model has merges."""
        return None

    def replay(self, pre_tokens: Iterable[bytes]) -> list[ReplayStep] | None:
        """Return the steps by which some pre-tokens become tokens, if the model works in steps."""
        return None
