"""--extend: a tokenizer, the base, keeps its ids, and new entries and added tokens follow its largest one.

`choosing.py` is the way in, and `base.py` loads the base. `extension.py` has what all bases share, and `byte_level.py`
and `characters.py` the two kinds. A base of characters also needs `units.py`, `derivations.py`, `new_characters.py`
and `leading_mark.py`, and if it is a SentencePiece model, `converting.py`. `warnings.py` and `figures.py` tell the
user what came of it.
"""
