"""Spending entries on the characters that a base lacks, by the tokens that each saves."""

from collections.abc import Mapping, Sequence

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.training.extension.extension import NewEntry


def character_worths(counts: Mapping[str, int], byte_ids: Array, min_count: int, longest: int | None) -> dict[str, int]:
    """Return the tokens that an entry would save, for each of these characters that may get one.

    One that is a single byte token, as Llama 2's line break is, would save none, and so keeps the id that the model
    knows. For one that the base can only lose, each byte that is kept counts as a token.
    """
    worths = {}
    for character, count in counts.items():
        content = list(character.encode())
        falls_back = (byte_ids[content] >= 0).all()
        saved = len(content) - 1 if falls_back else len(content)
        is_too_long = longest is not None and len(content) > longest
        if saved and count >= min_count and not is_too_long:
            worths[character] = saved * count
    return worths


def with_characters(merged: Sequence[NewEntry], counts: Sequence[int], worths: Mapping[str, int]) -> list[NewEntry]:
    """Return the merges in their order, with each character before the first that is worth less or that needs it.

    So the list can be cut off anywhere.
    """
    waiting = dict.fromkeys(sorted(worths, key=lambda character: (-worths[character], character)))
    # Under --parity the counts go up and down, so a character must be worth as much as any merge that is to come.
    levels = np.maximum.accumulate(np.array(counts, np.int64)[::-1])[::-1].tolist()
    entries = []

    def add(character: str) -> None:
        del waiting[character]
        entries.append(NewEntry(character, character.encode()))

    for entry, level in zip(merged, levels, strict=True):
        while waiting and worths[best := next(iter(waiting))] >= level:
            add(best)
        for half in entry.halves or ():
            if half in waiting:
                add(half)
        entries.append(entry)
    for character in list(waiting):
        add(character)
    return entries
