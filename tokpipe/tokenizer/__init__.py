"""The Tokenizer and its file formats."""

from tokpipe.tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
