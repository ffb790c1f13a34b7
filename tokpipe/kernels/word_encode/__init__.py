"""Encoding with the models that work on characters: Unigram, WordPiece, and BPE as SentencePiece has it."""
