"""Kernels for the steps before the model: added tokens, normalizers and split patterns."""
