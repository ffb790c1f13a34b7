"""The best-fit kernel against its plain twin."""

import numpy as np
from hypothesis import given, strategies
from twins import best_fit_rooms

from tokpipe.exports.best_fit import rows_of


@given(strategies.data(), strategies.sampled_from([1, 2, 10, 100, 1 << 26]))
def test_it_leaves_the_same_room_as_its_twin(data, row_length):
    lengths = data.draw(strategies.lists(strategies.integers(1, row_length), min_size=1, max_size=200))
    rows = rows_of(np.array(lengths), row_length)
    rooms = row_length - np.bincount(rows, weights=lengths).astype(int)
    assert sorted(rooms) == best_fit_rooms(lengths, row_length)


def test_many_rows_wait_at_once():
    lengths = np.random.default_rng(0).integers(1, 1000, 3000)
    rooms = 1000 - np.bincount(rows_of(lengths, 1000), weights=lengths).astype(int)
    assert sorted(rooms) == best_fit_rooms(lengths.tolist(), 1000)
