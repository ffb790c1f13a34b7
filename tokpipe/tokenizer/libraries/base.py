"""The interface of another library's tokenizer, and turning its failures into tokpipe's errors."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tokpipe.errors import TextRefusedError, TokpipeError
from tokpipe.text.strings import StringBuffers
from tokpipe.tokenizer.encoded import EncodedTexts
from tokpipe.tokenizer.errors import RefusedByLibraryError
from tokpipe.tokenizer.normalize.validity import as_valid_text


class Library(ABC):
    """A tokenizer that another library has loaded."""

    name: str  # of the library, with its version

    @abstractmethod
    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        """Return the ids of a text, with no BOS or EOS."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str:
        """Return the text of some ids, with special tokens spelled out."""

    def encode_with_offsets(self, text: str, allow_special: bool) -> tuple[list[int], list[tuple[int, int]]] | None:
        """Return the ids of a text with the start and end of each, if the library tells those."""
        return None

    def count_lost(self, text: str, allow_special: bool) -> int:
        """Return how many characters of a text are dropped, as the model has no token for them."""
        return 0

    def encode_all(
        self,
        texts: StringBuffers,
        dtype: np.dtype[Any],
        *,
        allow_special: bool = False,
        bos_id: int | None = None,
        eos_id: int | None = None,
    ) -> EncodedTexts:
        """Encode some texts. A text that the library fails on raises TextRefusedError."""
        before = [] if bos_id is None else [bos_id]
        after = [] if eos_id is None else [eos_id]
        encoded = []
        lost = 0
        contents = texts.as_list()
        try:
            for text in contents:
                valid_text = as_valid_text(text)
                ids = self.encode(valid_text, allow_special)
                lost += self.count_lost(valid_text, allow_special)
                encoded.append(np.array([*before, *ids, *after], dtype))
        except BaseException as error:
            if not _is_library_failure(error):
                raise
            refusal = TextRefusedError(f"{self.name} cannot encode the text ({error}). Mend it, or the tokenizer.")
            refusal.row = len(encoded)
            raise refusal from None
        all_ids = np.concatenate(encoded) if encoded else np.zeros(0, dtype)
        return EncodedTexts(all_ids, np.cumsum([0, *map(len, encoded)]), lost)


@contextlib.contextmanager
def loading_with(library: str, refusal: type[RefusedByLibraryError] = RefusedByLibraryError) -> Iterator[None]:
    """Raise `refusal` for whatever a library raises while it loads a tokenizer."""
    try:
        yield
    except BaseException as error:
        if _is_library_failure(error):
            raise refusal(f"is refused by {library} ({error})") from None
        raise


def _is_library_failure(error: BaseException) -> bool:
    if type(error).__name__ == "PanicException":  # from Rust. It is no Exception, and its class cannot be imported
        return True
    return isinstance(error, Exception) and not isinstance(error, TokpipeError | MemoryError)
