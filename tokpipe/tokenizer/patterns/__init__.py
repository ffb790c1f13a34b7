"""Compiling a regular expression into the tables that kernels/pretokenize/automaton.py runs.

The text of a pattern is parsed (parsing.py) into a tree (tree.py) over sets of characters (sets.py). The tree becomes a
graph of tests (graph.py), and the graph two automata (automata.py) over classes of characters (classes.py).

Each stage raises UnsupportedError for what it cannot do exactly as the pattern's own library does.
"""
