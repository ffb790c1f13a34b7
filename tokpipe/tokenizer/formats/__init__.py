"""One module per kind of tokenizer file."""
