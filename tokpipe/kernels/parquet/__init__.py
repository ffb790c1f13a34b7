"""Kernels that write Parquet pages."""
