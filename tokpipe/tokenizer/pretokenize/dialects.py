"""Translating a pattern between Hugging Face's regex engine (Oniguruma's syntax) and tiktoken's."""

import re

from tokpipe.tokenizer.pretokenize.splits import Dialect, Pattern, Split, spell

_ESCAPE = r"\\[pPxu]\{[^}]*\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\."
_CLASS = rf"\[\^?\]?(?:{_ESCAPE}|\[(?:{_ESCAPE}|[^\]])*\]|[^\]])*\]"
_PARTS = re.compile(rf"{_ESCAPE}|{_CLASS}|\{{\d+(?:,\d*)?\}}\+?|.", re.DOTALL)
_ANCHORS = {"tokenizers": {"^": r"\A", "$": r"\z"}, "tiktoken": {"^": "(?m:^)", "$": "(?m:$)"}}


def translate(split: Split | Pattern, dialect: Dialect) -> str:
    """`x{1,3}+` is possessive to tiktoken and a repeat to Oniguruma, where `^` and `$` also match at each line."""
    if isinstance(split, Split):
        return spell(split, dialect)
    if split.dialect == dialect:
        return split.text
    groups: list[list[str]] = [[]]
    for part in _PARTS.findall(split.text):
        if part == "(":
            groups.append([part])
        elif part == ")" and len(groups) > 1:
            closed = "".join(groups.pop()) + part
            groups[-1].append(closed)
        elif part.startswith("{") and part.endswith("+") and groups[-1]:
            counted = groups[-1].pop() + part[:-1]
            groups[-1].append(f"(?>{counted})" if dialect == "tokenizers" else f"(?:{counted})+")
        else:
            groups[-1].append(_ANCHORS[dialect].get(part, part))
    return "".join(map("".join, groups))
