"""Kernels that count words, characters and ids."""
