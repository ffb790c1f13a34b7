"""Kernels that find the records of a corpus file, and their fields."""
