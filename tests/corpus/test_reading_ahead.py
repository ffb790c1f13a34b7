"""Chunks are read a few at a time, which must change neither their order nor which error comes first."""

from types import SimpleNamespace

import pytest

from tokpipe.corpus.blocks import CHUNK_SIZE, read_ahead
from tokpipe.errors import InputError


@pytest.mark.parametrize("count", range(10))
def test_an_error_in_reading_comes_after_all_chunks_before_it(count):
    def damaged():
        yield from (SimpleNamespace(size=1, number=number) for number in range(count))
        raise InputError("cut short")

    chunks = read_ahead(damaged())
    assert [next(chunks).number for _ in range(count)] == list(range(count))
    with pytest.raises(InputError, match="cut short"):
        next(chunks)


@pytest.mark.parametrize("large", [9 * CHUNK_SIZE, 0], ids=["within the limit", "past it"])
def test_nothing_is_read_while_a_large_record_waits(large):
    unread = iter([SimpleNamespace(size=size) for size in (1, large, 2)])
    assert next(read_ahead(unread)).size == 1
    assert [chunk.size for chunk in unread] == [2]
