"""The prune verb: it shrinks a tokenizer, the base, to the entries that serve a corpus best.

`verb.py` runs it as a kind of training, with `trainer.py` as the trainer. `pruner.py` takes these steps:

1. `source.py` has the base as a tokenizer.json, whichever format it came in.
2. `candidates.py` settles which entries may stay, and `required.py` which must. Under BPE, an entry can stay only with
   the two that it is merged from (`training/halves.py`).
3. The sample is cut into words (`splitter.py`), and `choosing.py` drops the entries that those need least.
   `counting.py` counts their uses, and `guessing.py` ranks the entries that have none.
4. `writing.py` renumbers what is left, also where `id_places.py` finds an id.
"""
