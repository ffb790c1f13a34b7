"""Reading the text, and counting its tokens and words under each tokenizer."""
