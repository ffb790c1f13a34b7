"""What a tokenizer's file defines, whichever format it has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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


class Trimming(NamedTuple):
    """How a file's post-processor takes the blanks at a token's ends out of its offsets."""

    names: list[str]  # by id, as the file has them. The blanks are counted in these
    keeps_first_blank: bool  # one before the first token, which the pre-tokenizer may have put there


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
    never_in_text: frozenset[int] = frozenset()  # special tokens that the model must not find by itself in a text
    trimming: Trimming | None = None
    added_names: frozenset[str] = frozenset()  # of the added tokens that its tokenizer.json lists
    once_needed_split: bool = False  # a known rank file that the first release loaded only with --split
