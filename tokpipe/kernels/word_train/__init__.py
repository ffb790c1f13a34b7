"""Training the models that work on characters: where entries match in words, and what each one saves."""
