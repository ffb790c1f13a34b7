"""Training byte-level BPE.

`trainer.py` is the way in. `learning.py` takes a sample through the merge loop (`merges.py`), and `vocabulary.py`
makes a tokenizer of the merges. `extension.py` serves --extend; `parity.py` and `development_set.py` serve --parity.
"""
