"""The inventory of a vocabulary, which the vocab verb makes.

`table` gives each entry a row, with the help of `conventions` and `scripts`. `reachability`, `usage` and `comparison`
each add columns. `summary` turns the rows into figures, and `sections` turns those into sentences and tables, which the
terminal and `page` both show. `files` has what is written, and verb.py is the verb.
"""
