"""The engine for a tokenizer that the kernels cannot run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.text.strings import StringBuffers
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.encoded import EncodedTexts
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.libraries.base import Library
from tokpipe.tokenizer.normalize.validity import as_valid_text
from tokpipe.tokenizer.offsets import TextTokens


class LibraryEngine(Engine):
    """Encodes with the library that the tokenizer was made for, one text at a time."""

    def __init__(self, definition: Definition, library: Library) -> None:
        super().__init__(library.name, definition)
        self._library = library

    def _encode(
        self,
        texts: StringBuffers,
        allow_special: bool,
        bos_id: int | None,
        eos_id: int | None,
        out: NDArray[Any] | None,
    ) -> EncodedTexts:
        dtype = self.vocabulary.dtype
        return self._library.encode_all(texts, dtype, allow_special=allow_special, bos_id=bos_id, eos_id=eos_id)

    def _encode_with_offsets(self, text: StringBuffers, allow_special: bool) -> TextTokens:
        placed = self._library.encode_with_offsets(as_valid_text(text.data.tobytes()), allow_special)
        if placed is None:
            raise UnsupportedError(self.unsupported)
        ids, spans = placed
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        return TextTokens(np.array(ids, np.int64), starts, ends)

    def decode(self, ids: NDArray[np.int64]) -> str:
        if self.stages is None:
            return self._library.decode(ids.tolist())
        return self.stages.decoder.decode(ids, self.vocabulary)

    def load_kernels(self, *, allow_special: bool = False) -> None:
        self.encode_text("", allow_special=allow_special)
