"""Training BPE.

`trainer.py` is the way in. `learning.py` takes a sample through the merge loop (`merges.py`), and `vocabulary.py`
makes a tokenizer of the merges. `parity.py` and `development_set.py` serve --parity. --extend has a package
of its own, beside this one.
"""
