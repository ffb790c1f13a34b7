"""Kernels that encode text with byte-level BPE."""
