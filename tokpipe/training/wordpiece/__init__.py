"""Training a WordPiece tokenizer like BERT's."""
