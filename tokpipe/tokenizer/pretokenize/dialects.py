"""Translating a pattern between Hugging Face's regex engine (Oniguruma's syntax) and tiktoken's.

They differ in two things. `x{1,3}+` is possessive to tiktoken and a repeat to Oniguruma. And only to Oniguruma do `^`
and `$` match at each line.
"""

import re

from tokpipe.tokenizer.patterns.sets import Dialect
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split, spell

_ESCAPE = r"\\[pPxu]\{[^}]*\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\."
_CHARACTER_CLASS = rf"\[\^?\]?(?:{_ESCAPE}|\[(?:{_ESCAPE}|[^\]])*\]|[^\]])*\]"
_COUNT = r"\{\d+(?:,\d*)?\}\+?"
_ELEMENT = re.compile(rf"{_ESCAPE}|{_CHARACTER_CLASS}|{_COUNT}|.", re.DOTALL)

# By the dialect to translate into: how it writes what an anchor means in the other.
_ANCHORS = {"tokenizers": {"^": r"\A", "$": r"\z"}, "tiktoken": {"^": "(?m:^)", "$": "(?m:$)"}}


def translate(split: Split | Pattern, dialect: Dialect) -> str:
    """Return a pattern that makes this split in the given dialect."""
    if isinstance(split, Split):
        return spell(split, dialect)
    if split.dialect == dialect:
        return split.text
    return _from_other_dialect(split.text, dialect)


def _from_other_dialect(pattern: str, dialect: Dialect) -> str:
    # The elements of each open group, outermost first. A closed group becomes one element, which a count repeats.
    groups: list[list[str]] = [[]]
    for element in _ELEMENT.findall(pattern):
        is_count_with_plus = element.startswith("{") and element.endswith("+")
        if element == "(":
            groups.append([element])
        elif element == ")" and len(groups) > 1:
            closed = "".join(groups.pop()) + element
            groups[-1].append(closed)
        elif is_count_with_plus and groups[-1]:
            counted = groups[-1].pop() + element.removesuffix("+")
            groups[-1].append(f"(?>{counted})" if dialect == "tokenizers" else f"(?:{counted})+")
        else:
            groups[-1].append(_ANCHORS[dialect].get(element, element))
    return "".join("".join(group) for group in groups)
