"""Sets of characters, and those that Unicode names, as tokenizers and tiktoken know them."""

import functools
from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from tokpipe.kernels.pretokenize.unicode import shipped_rows

Dialect = Literal["tokenizers", "tiktoken"]  # the library whose regex engine a pattern is written for

# The code points at which membership flips, in order: the set has the first, up to the second, and so on.
CharacterSet = tuple[int, ...]

PAST_UNICODE = 0x110000
EVERYTHING: CharacterSet = (0, PAST_UNICODE)
_SETS_FILE = Path(__file__).with_name("unicode_sets.txt")
_MAJOR_CATEGORIES = ("L", "M", "N", "P", "S", "Z", "C")


def from_ranges(ranges: Iterable[tuple[int, int]]) -> CharacterSet:
    """Return the code points in some ranges, each from its first number up to its second."""
    flips: list[int] = []
    for first, past in sorted(ranges):
        if flips and first <= flips[-1]:
            flips[-1] = max(flips[-1], past)
        else:
            flips += [first, past]
    return tuple(flips)


def of(characters: Iterable[str]) -> CharacterSet:
    return from_ranges((ord(character), ord(character) + 1) for character in characters)


def ranges_of(characters: CharacterSet) -> Iterable[tuple[int, int]]:
    return zip(characters[::2], characters[1::2], strict=True)


def union(*sets: CharacterSet) -> CharacterSet:
    return from_ranges(span for characters in sets for span in ranges_of(characters))


def complement(characters: CharacterSet) -> CharacterSet:
    return tuple(sorted(set(characters) ^ set(EVERYTHING)))


def intersection(*sets: CharacterSet) -> CharacterSet:
    return complement(union(*map(complement, sets)))


def has(characters: CharacterSet, character: str) -> bool:
    return bisect_right(characters, ord(character)) % 2 == 1


@functools.cache
def named(name: str, dialect: Dialect = "tokenizers") -> CharacterSet:
    """Return the set in a row of unicode_sets.txt."""
    items = shipped_rows(_SETS_FILE).get(f"{dialect}:{name}") or shipped_rows(_SETS_FILE)[name]
    spans = (item.split("-") for item in items)
    return from_ranges((int(first, 16), int(last, 16) + 1) for first, last in spans)


def with_property(name: str, dialect: Dialect) -> CharacterSet | None:
    r"""Return the set of `\p{name}`, or None if it is not known."""
    rows = _rows_by_property().get(_loosely(name))
    return None if rows is None else _union_of_rows(rows, dialect)


@functools.lru_cache(maxsize=256)
def in_any_case(characters: CharacterSet) -> CharacterSet:
    """Return a set with all characters that differ from one of its own only in case."""
    groups = _case_groups()
    if sum(past - first for first, past in ranges_of(characters)) < len(groups):
        members = [chr(point) for first, past in ranges_of(characters) for point in range(first, past)]
    else:
        members = [character for character in groups if has(characters, character)]
    return union(characters, of("".join(groups.get(member, "") for member in members)))


@functools.cache
def long_fold_starts() -> set[str]:
    """Return the first two characters of each case fold that has several, such as the ss of ß."""
    points = (point for first, past in ranges_of(named("long_folds")) for point in range(first, past))
    return {chr(point).casefold()[:2] for point in points}


@functools.cache
def _union_of_rows(rows: tuple[str, ...], dialect: Dialect) -> CharacterSet:
    return union(*(named(row, dialect) for row in rows))


@functools.cache
def _rows_by_property() -> dict[str, tuple[str, ...]]:
    """Return the rows that make up each property. A category of one letter is all those of two that start with it."""
    rows = {
        row.removeprefix(r"\p{").removesuffix("}"): row for row in shipped_rows(_SETS_FILE) if row.startswith(r"\p")
    }
    by_property: dict[str, tuple[str, ...]] = {_loosely(name): (row,) for name, row in rows.items()}
    for major in _MAJOR_CATEGORIES:
        by_property[_loosely(major)] = tuple(row for name, row in rows.items() if name[:-1] == major)
    return by_property


def _loosely(name: str) -> str:
    return name.lower().replace("_", "").replace(" ", "")


@functools.cache
def _case_groups() -> dict[str, str]:
    """Return, for each character that has another case, all its cases."""
    groups = (
        "".join(chr(int(point, 16)) for point in item.split("+")) for item in shipped_rows(_SETS_FILE)["case_groups"]
    )
    return {character: group for group in groups for character in group}
