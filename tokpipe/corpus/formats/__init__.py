"""One module per family of input formats."""
