"""Reading the text, and counting its tokens and words under each tokenizer.

There are two main passes. tokens.py counts all the text exactly. From those counts passages.py draws a sample, whose
words words.py counts. checks.py reads the text again only for a tokenizer that can lose some, or has a training record.
All read an `AuditInput`, which is a corpus or the shards of a dataset.
"""
