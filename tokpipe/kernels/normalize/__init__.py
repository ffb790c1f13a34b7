"""Normalizers that write each stretch of a text anew."""
