"""Split patterns: those that the kernels implement, under all the spellings in use, and any other."""

import functools
import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

Dialect = Literal["tokenizers", "tiktoken"]


class Split(NamedTuple):
    """One that the kernels implement. The fields are those of kernels.split.Splitter."""

    family: str
    digits: int = 3
    contractions: bool = True
    whole_tail: bool = False
    digits_first: bool = False  # each digit is cut out before the pattern is applied


class Pattern(NamedTuple):
    """Any other, which needs the library that it was written for."""

    text: str
    dialect: Dialect
    keeps_rest: bool  # text between the matches is a piece too, rather than dropped


NAMED = {
    "gpt2": Split("gpt2", digits=0),
    "cl100k": Split("cl100k"),
    "o200k": Split("o200k"),
    "cl100k_base": Split("cl100k", whole_tail=True),
    "qwen": Split("cl100k", digits=1),
    "tekken": Split("o200k", digits=1, contractions=False),
}
UNSPLIT, DEEPSEEK, PHRASES = Split("none"), Split("deepseek"), Split("phrases")
SMOLLM = Split("gpt2", digits=1, digits_first=True)

DEEPSEEK_STEPS = (
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
)
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_CAPITAL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_DIGITS = {
    0: r"\p{N}+",
    1: r"\p{N}",
    2: r"\p{N}{1,2}",
    3: r"\p{N}{1,3}",
    -3: r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",
}


def _alternatives(split: Split, dialect: Dialect) -> Iterator[list[str]]:
    """Each part of the pattern, in all the spellings that mean the same. The first is the one that we write."""
    digits = [_DIGITS[split.digits]]
    if split.digits == 0 or (split.digits > 1 and dialect == "tiktoken"):  # there {1,3}+ is possessive
        digits.append(digits[0] + "+")
    if split.family == "gpt2":
        yield ["'s|'t|'re|'ve|'m|'ll|'d", "'(?:[sdmt]|ll|ve|re)"]
        yield [r" ?\p{L}+", r" ?\p{L}++"]
        yield [" ?" + spelling for spelling in digits]
        yield [_SYMBOLS, _SYMBOLS + "+"]
        yield [r"\s+(?!\S)", *([r"\s++$|\s+(?!\S)"] if dialect == "tiktoken" else [])]
    else:
        if split.family == "cl100k":
            yield [_CONTRACTION, "'(?i:[sdmt]|ll|ve|re)"]
            yield [_PREFIX + letters for letters in (r"\p{L}+", r"+\p{L}+", r"+\p{L}++")]
        elif split.family == "phrases":
            yield [r"(?:[^\s\p{L}\p{N}\p{M}]? ?[\p{L}\p{M}]+)+"]
        else:
            suffix = f"{_CONTRACTION}?" if split.contractions else ""
            yield [f"{_PREFIX}{_CAPITAL}*{_SMALL}+{suffix}|{_PREFIX}{_CAPITAL}+{_SMALL}*{suffix}"]
        yield digits
        breaks = r"[\r\n]*" if split.family == "cl100k" else r"[\r\n/]*"
        yield [_SYMBOLS + breaks, f"{_SYMBOLS}+{breaks}", f"{_SYMBOLS}+{breaks}+"]
        if split.whole_tail:
            yield [r"\s++$" if dialect == "tiktoken" else r"\s++\z"]
        yield [r"\s*[\r\n]+", r"\s*[\r\n]"]
        yield [r"\s+(?!\S)"]
    yield [r"\s+", r"\s"]


def spell(split: Split, dialect: Dialect = "tokenizers") -> str:
    return "|".join(spellings[0] for spellings in _alternatives(split, dialect))


@functools.cache
def _known(dialect: Dialect) -> dict[str, Split]:
    splits = {split._replace(digits=digits) for split in (*NAMED.values(), PHRASES) for digits in _DIGITS}
    return {"|".join(parts): split for split in splits for parts in itertools.product(*_alternatives(split, dialect))}


def escape_breaks(pattern: str) -> str:
    return pattern.replace("\r", r"\r").replace("\n", r"\n")


def recognise(pattern: str, dialect: Dialect, keeps_rest: bool) -> Split | Pattern:
    """The kernels' patterns match all text, so for them nothing lies between the matches."""
    return _known(dialect).get(escape_breaks(pattern)) or Pattern(pattern, dialect, keeps_rest)


def choose(name_or_pattern: str, dialect: Dialect) -> Split | Pattern:
    """A pattern that a user gives. One of tiktoken's own means what it means there."""
    known = NAMED.get(name_or_pattern) or _known("tiktoken").get(name_or_pattern)
    return known or recognise(name_or_pattern, dialect, keeps_rest=dialect == "tokenizers")
