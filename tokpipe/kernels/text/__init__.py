"""Kernels that write and check UTF-8."""
