"""Each kernel is tested against a plain twin: one in twins.py, Python itself, or Hugging Face's library.

This file also makes pytest put its folder on the path, so that the tests below it can import kernel_support.py.
"""
