"""The kinds of tokenizer file, each read into a Definition."""
