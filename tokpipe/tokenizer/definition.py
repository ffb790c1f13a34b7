"""What a tokenizer's file defines, whichever format it has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tokpipe.tokenizer.decode.base import Decoder
from tokpipe.tokenizer.libraries.base import Library
from tokpipe.tokenizer.models.base import Model
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.pretokenize.base import PreTokenizer
from tokpipe.tokenizer.vocabulary import AddedToken, Vocabulary


@dataclass(frozen=True)
class Stages:
    """The steps from a text to its ids, in order, and the step back."""

    added: tuple[AddedToken, ...]
    normalizer: Normalizer
    pre_tokenizer: PreTokenizer
    model: Model
    decoder: Decoder

    @property
    def is_lossless(self) -> bool:
        if any(token.strips for token in self.added):
            return False
        return all(stage.is_lossless for stage in (self.normalizer, self.pre_tokenizer, self.model, self.decoder))


@dataclass(frozen=True)
class Definition:
    """A tokenizer as read from its file. It has stages, a library, or both.

    It has both if tokpipe knows its stages but the kernels cannot run one. Then the library only encodes.
    """

    files: dict[str, bytes]  # what it was read from, under the names that these have in a folder
    fingerprint: str
    vocabulary: Vocabulary
    stages: Stages | None = None
    load_library: Callable[[], Library] | None = None
    unsupported: str = ""  # the feature that the kernels lack, if it needs a library
    notes: tuple[str, ...] = ()  # what its user should be warned of
    given_split: str | None = None  # the pattern that its user gave, for a rank file
    configuration: dict[str, Any] = field(default_factory=dict)  # which transformers had beside it
