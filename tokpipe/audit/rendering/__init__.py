"""Putting the figures of a report into sentences, tables and files."""
