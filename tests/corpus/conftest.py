import itertools

import pytest

import tokpipe


@pytest.fixture
def encode(small, tmp_path):
    """A function that encodes a corpus into a new folder, out-0, out-1 and so on, and returns that."""
    numbers = itertools.count()

    def run(corpus, **settings):
        out = tmp_path / f"out-{next(numbers)}"
        tokpipe.encode(corpus, small, out, report=False, **settings)
        return out

    return run
