"""The input formats. table.py lists them, and reader.py says what the module of each provides."""
