"""Decoders, which turn ids back into text."""
