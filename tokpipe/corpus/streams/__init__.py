"""What the formats that are text share: from a stored file to chunks of whole records in UTF-8.

opening.py decompresses and decodes a file, spans.py chooses which of its bytes a span needs, and chunking.py cuts
those into chunks, at the records that the format's `Framer` finds.
"""
