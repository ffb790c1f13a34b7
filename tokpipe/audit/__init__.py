"""The per-language report.

`measuring` reads the text and counts, `metrics` turns the counts into figures, and `rendering` turns the figures into
sentences and files. Each imports only from those before it. report.py runs the three, and verb.py is the verb.
"""
