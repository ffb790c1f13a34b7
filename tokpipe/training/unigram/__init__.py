"""Training a Unigram tokenizer for the fewest tokens."""
