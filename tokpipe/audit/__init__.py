"""The per-language report."""
