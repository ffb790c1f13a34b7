"""The train verb: it samples a corpus, and has a model's trainer learn a tokenizer from the sample's words.

`verb.py` runs it and `metadata.py` describes the result. `sampling/` draws the sample. Each model has a folder with a
`Trainer` (`trainer.py`), which `models.py` chooses. The other modules hold what any model needs.
`pruning/` is the prune verb, which runs in the same way.
"""
