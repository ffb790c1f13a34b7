"""Tokenizers: their files, their stages, and the engines that run them.

`loading` reads a tokenizer's files, and `formats` turns them into a `Definition`. That has `Stages` if tokpipe
implements them: one each from `normalize`, `pretokenize`, `models` and `decode`. An `Engine` runs a definition, on the
kernels or on another library. Users hold a `Tokenizer`, and the rest of tokpipe works with `engine_of(tokenizer)`.

Loading a tokenizer and encoding one text do not need Arrow, which is slow to import. So it, and each module that
imports it, is imported only inside the functions that need it.
"""

from tokpipe.tokenizer.encoded import EncodedTexts
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.tokenizer import Tokenizer, engine_of, load_all, log_tokenizer

__all__ = ["EncodedTexts", "Engine", "Tokenizer", "engine_of", "load_all", "log_tokenizer"]
