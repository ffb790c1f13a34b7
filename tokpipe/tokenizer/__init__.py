"""Tokenizers: their files, their stages, and the engines that run them.

`loading` reads a tokenizer's files, and `formats` turns them into a `Definition`. That has `Stages` if tokpipe
implements them: one each from `normalize`, `pretokenize`, `models` and `decode`. An `Engine` runs a definition, on the
kernels or on another library. Users hold a `Tokenizer`, and the rest of tokpipe works with `engine_of(tokenizer)`.

Loading and decoding do not need Numba, which is slow to import. So a module that imports a kernel is itself imported
only inside the function that first needs it.
"""

from tokpipe.tokenizer.encoded import EncodedTexts
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.tokenizer import Tokenizer, engine_of, load_all, log_tokenizer

__all__ = ["EncodedTexts", "Engine", "Tokenizer", "engine_of", "load_all", "log_tokenizer"]
