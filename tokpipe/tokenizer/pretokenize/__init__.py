"""Cutting text into the pre-tokens that a model encodes one by one."""
