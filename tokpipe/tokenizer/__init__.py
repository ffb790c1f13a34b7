"""Tokenizers: their files, their stages, and the engines that run them."""

from tokpipe.tokenizer.engine import EncodedTexts, Engine
from tokpipe.tokenizer.tokenizer import Tokenizer, engine_of, load_all, log_tokenizer

__all__ = ["EncodedTexts", "Engine", "Tokenizer", "engine_of", "load_all", "log_tokenizer"]
