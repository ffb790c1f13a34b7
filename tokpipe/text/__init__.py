"""Text as such: Arrow string buffers, encodings, words, language labels, and showing bytes to people."""
