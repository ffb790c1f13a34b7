"""Kernels that learn BPE merges."""
