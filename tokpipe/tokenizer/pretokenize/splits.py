"""Split patterns: those that have a hand-tuned kernel, under all the spellings in use, and any other."""

import functools
import itertools
from typing import NamedTuple

from tokpipe.tokenizer.patterns.sets import Dialect

# Values of `Split.digits`, beside the positive ones.
ANY_DIGITS = 0
THREE_FROM_THE_RIGHT = -3


class Split(NamedTuple):
    """A split that has a hand-tuned kernel. The fields are the arguments of its `make_splitter`."""

    family: str
    digits: int = 3  # the most in one pre-token
    contractions: bool = True
    whole_tail: bool = False  # white space that ends the text is one pre-token
    digits_first: bool = False  # each digit is cut out before the pattern is applied


class Pattern(NamedTuple):
    """Any other split. It is compiled if it can be, and else needs the library that it was written for."""

    text: str
    dialect: Dialect
    keeps_rest: bool  # text between the matches is a pre-token too, rather than dropped


GPT2 = Split("gpt2", digits=ANY_DIGITS)
NAMED = {
    "gpt2": GPT2,
    "cl100k": Split("cl100k"),
    "o200k": Split("o200k"),
    "cl100k_base": Split("cl100k", whole_tail=True),
    "qwen": Split("cl100k", digits=1),
    "tekken": Split("o200k", digits=1, contractions=False),
}
WITH_JOINERS = "o200k_joiners"  # the one name that stands for a compiled pattern
UNSPLIT = Split("none")
PHRASES = Split("phrases")  # keeps runs of words together, for SuperBPE's second stage
SMOLLM = Split("gpt2", digits=1, digits_first=True)
DEEPSEEK = Split("deepseek")

# The patterns that DeepSeek applies one after another.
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
_SMALL_OR_JOINER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}\x{200C}\x{200D}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_DIGITS = {
    ANY_DIGITS: r"\p{N}+",
    1: r"\p{N}",
    2: r"\p{N}{1,2}",
    3: r"\p{N}{1,3}",
    THREE_FROM_THE_RIGHT: r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",
}

# One alternative of a pattern, in all the spellings that mean the same. The first is the one that tokpipe writes.
_Alternative = list[str]


def spell(split: Split, dialect: Dialect = "tokenizers") -> str:
    """Return a split as a regular expression."""
    return "|".join(spellings[0] for spellings in _alternatives(split, dialect))


def recognise(pattern: str, dialect: Dialect, keeps_rest: bool) -> Split | Pattern:
    """Return the hand-tuned split that a pattern spells, or else the pattern.

    The hand-tuned patterns match all text, so for them `keeps_rest` makes no difference.
    """
    return _known_patterns(dialect).get(escape_breaks(pattern)) or Pattern(pattern, dialect, keeps_rest)


def choose(name_or_pattern: str, dialect: Dialect) -> Split | Pattern:
    """Return the split that a user gives. One of tiktoken's own patterns means what it means there, in any dialect."""
    if name_or_pattern == WITH_JOINERS:
        return o200k_with_joiners(dialect)
    known = NAMED.get(name_or_pattern) or _known_patterns("tiktoken").get(name_or_pattern)
    return known or recognise(name_or_pattern, dialect, keeps_rest=dialect == "tokenizers")


def o200k_with_joiners(dialect: Dialect, digits: int = 3) -> Pattern:
    """Return o200k's split, but with a U+200C or U+200D after a letter as a part of the word, as Persian needs it."""
    o200k = spell(NAMED["o200k"]._replace(digits=digits), dialect)
    return Pattern(
        o200k.replace(f"{_SMALL}+", f"{_SMALL}{_SMALL_OR_JOINER}*"), dialect, keeps_rest=dialect == "tokenizers"
    )


def escape_breaks(pattern: str) -> str:
    """Return a pattern with its literal line breaks written as escapes."""
    return pattern.replace("\r", r"\r").replace("\n", r"\n")


@functools.cache
def _known_patterns(dialect: Dialect) -> dict[str, Split]:
    """Return the split for every spelling of every hand-tuned pattern."""
    splits = {split._replace(digits=digits) for split in (*NAMED.values(), PHRASES) for digits in _DIGITS}
    known = {}
    for split in splits:
        for spellings in itertools.product(*_alternatives(split, dialect)):
            known["|".join(spellings)] = split
    return known


def _alternatives(split: Split, dialect: Dialect) -> list[_Alternative]:
    """Return the alternatives of a split's pattern, in order."""
    if split.family == "gpt2":
        return _gpt2_alternatives(split, dialect)
    alternatives = [*_word_alternatives(split), _digit_alternative(split, dialect)]
    breaks = r"[\r\n]*" if split.family == "cl100k" else r"[\r\n/]*"
    alternatives.append([_SYMBOLS + breaks, f"{_SYMBOLS}+{breaks}", f"{_SYMBOLS}+{breaks}+"])
    if split.whole_tail:
        alternatives.append([r"\s++$" if dialect == "tiktoken" else r"\s++\z"])
    return [*alternatives, [r"\s*[\r\n]+", r"\s*[\r\n]"], [r"\s+(?!\S)"], [r"\s+", r"\s"]]


def _gpt2_alternatives(split: Split, dialect: Dialect) -> list[_Alternative]:
    all_but_the_last_space = [r"\s+(?!\S)"]
    if dialect == "tiktoken":
        all_but_the_last_space.append(r"\s++$|\s+(?!\S)")
    return [
        ["'s|'t|'re|'ve|'m|'ll|'d", "'(?:[sdmt]|ll|ve|re)"],
        [r" ?\p{L}+", r" ?\p{L}++"],
        [" ?" + spelling for spelling in _digit_alternative(split, dialect)],
        [_SYMBOLS, _SYMBOLS + "+"],
        all_but_the_last_space,
        [r"\s+", r"\s"],
    ]


def _word_alternatives(split: Split) -> list[_Alternative]:
    if split.family == "cl100k":
        contractions = [_CONTRACTION, "'(?i:[sdmt]|ll|ve|re)"]
        words = [_PREFIX + letters for letters in (r"\p{L}+", r"+\p{L}+", r"+\p{L}++")]
        return [contractions, words]
    if split.family == "phrases":
        return [[r"(?:[^\s\p{L}\p{N}\p{M}]? ?[\p{L}\p{M}]+)+"]]
    suffix = f"{_CONTRACTION}?" if split.contractions else ""
    return [[f"{_PREFIX}{_CAPITAL}*{_SMALL}+{suffix}"], [f"{_PREFIX}{_CAPITAL}+{_SMALL}*{suffix}"]]


def _digit_alternative(split: Split, dialect: Dialect) -> _Alternative:
    digits = _DIGITS[split.digits]
    # One more + changes nothing if it is possessive. After a count such as {1,3}, it is so only in tiktoken.
    plus_is_possessive = split.digits == ANY_DIGITS or (split.digits > 1 and dialect == "tiktoken")
    return [digits, digits + "+"] if plus_is_possessive else [digits]
