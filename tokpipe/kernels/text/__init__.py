"""Kernels that write and check UTF-8, decode ids, and find words and passages."""
