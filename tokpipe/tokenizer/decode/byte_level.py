"""The decoder of byte-level tokenizers."""

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.decode.base import Decoder
from tokpipe.tokenizer.vocabulary import Vocabulary


class ByteLevelDecoder(Decoder):
    """Reads the entries' bytes as UTF-8. Bytes that make no character become U+FFFD."""

    @property
    def is_lossless(self) -> bool:
        return True

    def decode(self, ids: NDArray[np.int64], vocabulary: Vocabulary) -> str:
        data = vocabulary.bytes_of(ids)
        try:
            return data.decode(errors="surrogatepass")  # a Python string with a lone surrogate comes back as it was
        except UnicodeDecodeError:
            return data.decode(errors="replace")
