"""Kernels that write and check UTF-8, and decode ids."""
