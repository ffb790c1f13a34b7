"""Reading the text, and counting its tokens and words under each tokenizer.

There are two passes. tokens.py counts all the text exactly. From those counts passages.py draws a sample, whose words
words.py counts. Both read an `AuditInput`, which is a corpus or the shards of a dataset.
"""
