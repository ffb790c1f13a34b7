"""Removing documents from an export: by --where, for their length, by --dedup and by --after.

Each step returns the shards with one more file of removals, so that later passes decide on a document by itself.
"""
