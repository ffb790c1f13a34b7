"""What Unigram and WordPiece share: BPE proposes too many entries, and those that save the fewest tokens are dropped.

The method follows PathPiece (arXiv 2402.18376).
"""
