"""The order of a shuffled export."""

import itertools
from collections import Counter

import pytest
from exported import FORMAT_NAMES, RECORDS, exported_numbers
from support import contents

from tokpipe.exports import spilling


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_shuffle_is_the_same_however_the_work_is_cut(format_name, data, tmp_path, monkeypatch):
    settings = {"shuffle": 3, "validation": 0.1}
    in_memory = exported_numbers(data, tmp_path / "memory", format_name, workers=1, **settings)
    assert in_memory != sorted(in_memory)

    monkeypatch.setattr(spilling, "IN_MEMORY", 20_000)
    monkeypatch.setattr(spilling, "FAN_OUT", 3)
    assert exported_numbers(data, tmp_path / "disk", format_name, workers=3, **settings) == in_memory
    held_out = exported_numbers(data, tmp_path / "disk", format_name, "val", **settings)
    assert sorted(in_memory + held_out) == list(range(len(RECORDS)))

    through_disk = contents(tmp_path / "disk")
    for name, content in contents(tmp_path / "memory").items():
        if name.endswith((".bin", ".idx", ".ds", ".npy")):
            assert through_disk[name] == content
    assert not list(tmp_path.glob("disk/.tokpipe/scratch/*"))


def test_a_shuffle_is_uniform(data, tmp_path):
    sixth = len(RECORDS) // 6
    moves = Counter()  # from which sixth of the dataset into which sixth of the export
    for seed in range(6):
        numbers = exported_numbers(data, tmp_path / str(seed), shuffle=seed)
        moves.update((number // sixth, place // sixth) for place, number in enumerate(numbers))
        still_neighbours = sum(second == first + 1 for first, second in itertools.pairwise(numbers))
        assert still_neighbours < 6
    expected = moves.total() / 36
    chi_squared = sum((count - expected) ** 2 / expected for count in moves.values())
    assert chi_squared < 52.6  # 25 degrees of freedom, p = 0.001
