import pytest
from support import SAMPLE

import tokpipe


@pytest.fixture(scope="session")
def bytewise():
    """A tokenizer without merges, under which a text has as many tokens as bytes."""
    return tokpipe.train(SAMPLE, vocab_size=257)
