"""The normalizers that replace each character on its own."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.normalize.characters import Replacements, replace_characters
from tokpipe.kernels.pretokenize.unicode import points_of, shipped_rows
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.on_kernels import written_anew
from tokpipe.tokenizer.stretches import Stretches

_NMT_DROPPED = [*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]
_NMT_BLANK = [0x09, 0x0A, 0x0C, 0x0D, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD]
_ONLY_CHINESE_LEADS = bytes(range(0xE5, 0xEA))  # the first bytes of U+5000 to U+9FFF


@dataclass(frozen=True, eq=False)
class CharacterMap(Normalizer):
    """Replaces characters by a table, which is built on first use."""

    changes: Callable[[], Mapping[int, str]]  # by code point
    blank_before: bytes = b""  # it puts a blank before every character whose first byte is one of these

    @property
    def is_local(self) -> bool:
        return True

    def normalize(self, text: Stretches) -> Stretches:
        return written_anew(text, replace_characters, self._replacements)

    @functools.cached_property
    def _replacements(self) -> Replacements:
        changes = self.changes()
        contents = list(dict.fromkeys(changes.values()))
        number_of = {content: number for number, content in enumerate(contents, 1)}
        numbers = np.zeros(POINTS, np.int32)
        numbers[list(changes)] = [number_of[content] for content in changes.values()]
        encoded = list(map(str.encode, contents))
        return Replacements(numbers, padded(b"".join(encoded)), np.cumsum([0, *map(len, encoded)]))


class BlankMarker(CharacterMap):
    """Puts a mark, usually ▁, in the place of each blank."""

    def __init__(self, mark: str) -> None:
        super().__init__(lambda: {ord(" "): mark})
        self.mark = mark


def dropping(row: str) -> CharacterMap:
    """Return the normalizer that drops the characters of a row of the shipped classes."""
    return CharacterMap(lambda: dict.fromkeys(points_of(row), ""))


def lowercase() -> CharacterMap:
    def changes() -> dict[int, str]:
        lowered = map(_parse_code_points, shipped_rows()["lowered"])  # one for each cased character, in order
        return dict(zip(points_of("cased"), lowered, strict=True))

    return CharacterMap(changes)


def bert_cleaning(cleans: bool, sets_chinese_apart: bool) -> CharacterMap:
    """Return the first two steps of BERT's normalizer."""

    def changes() -> dict[int, str]:
        found: dict[int, str] = {}
        if sets_chinese_apart:
            found |= {point: f" {chr(point)} " for point in points_of("chinese")}
        if cleans:
            found |= dict.fromkeys(points_of("unclean"), "")
            found |= dict.fromkeys(points_of("blank"), " ")
        return found

    return CharacterMap(changes, _ONLY_CHINESE_LEADS if sets_chinese_apart else b"")


def nmt() -> CharacterMap:
    """Return what tokenizers calls Nmt, which drops control characters and turns some others into blanks."""
    return CharacterMap(lambda: dict.fromkeys(_NMT_DROPPED, "") | dict.fromkeys(_NMT_BLANK, " "))


def _parse_code_points(written: str) -> str:
    """Return the text that is written as hexadecimal code points, such as `69+307`."""
    return "".join(chr(int(code_point, 16)) for code_point in written.split("+"))
