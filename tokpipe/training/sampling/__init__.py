"""Drawing the sample that a model is trained on, and counting its words, with only part of its text in memory.

`reads.py` chooses what to read of the corpus. Its documents are cut into passages (`passages.py`), and each passage
falls into a bucket by a seeded key (`buckets.py`). `sampler.py` then makes two passes on workers (`blocks.py`):

1. The first measures each language's buckets (`survey.py`). That settles which of them are held out, and which are
   drawn (`ranges.py`, `balance.py`).
2. The second counts the words of the passages that are drawn (`sample.py`, `language_words.py`).

If the whole corpus fits in the sample, the first pass counts too, and the second is seldom needed (`one_pass.py`).

`description.py` says what came of it, in training.json and in the log.
"""
