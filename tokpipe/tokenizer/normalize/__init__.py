"""Normalizers, which rewrite text before it is split."""

from tokpipe.tokenizer.normalize.standard import normalize_string

__all__ = ["normalize_string"]
