"""The step that takes a normalizer's leading ▁ back from a text that is just one of some words.

Hugging Face normalizes an added token as it does a text. Where that puts ▁ before each text, the token would be found
only after a blank; and if it is matched before normalizing, a blank appears after it. With this step it is found
anywhere, and no text changes. It is an ordinary Replace, but an automaton for thousands of words would be far too
large, so tokpipe looks them up in a table.
"""

import re
from collections.abc import Collection, Iterable

import numpy as np

from tokpipe.kernels.count.words import NOT_FOUND, WordCounter, values_of
from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.pretokenize.steps import Cutter, Parts
from tokpipe.tokenizer.stretches import Stretches, as_words

_MARK = "▁"
_OPENING = rf"\A{_MARK}(?=(?:"
_CLOSING = r")\z)"
_METACHARACTER = re.compile(r"[\\^$.|?*+()\[\]{}]")
_ALTERNATIVE = re.compile(r"(?:\\.|[^\\|])+", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def lone_words_step(words: Iterable[str]) -> Json:
    """Return the step for some words, given as they stand in normalized text."""
    return {"type": "Replace", "pattern": {"Regex": _pattern_for(words)}, "content": ""}


def lone_words_finder(pattern: Json) -> Cutter | None:
    """Return a cutter whose parts are the matches of such a step's pattern, or None for any other pattern."""
    regex = pattern.get("Regex", "")
    alternatives = _ALTERNATIVE.findall(regex.removeprefix(_OPENING).removesuffix(_CLOSING))
    words = [_ESCAPE.sub(r"\1", alternative) for alternative in alternatives]
    return _MarkFinder(words) if words and _pattern_for(words) == regex else None


def _pattern_for(words: Iterable[str]) -> str:
    escaped = [_METACHARACTER.sub(r"\\\g<0>", word) for word in words]
    return _OPENING + "|".join(escaped) + _CLOSING


class _MarkFinder(Cutter):
    """Finds the mark of each stretch that is the mark and then one of the words."""

    def __init__(self, words: Collection[str]) -> None:
        marked = {_MARK + word for word in words}
        table = WordCounter()
        table.add(as_words(marked, [1] * len(marked)))
        self._index = table.index()
        self._longest = max(len(word.encode()) for word in marked)

    def cut(self, text: Stretches) -> Parts:
        short = np.flatnonzero(text.ends - text.starts <= self._longest)
        values = np.empty(len(short), np.int64)
        values_of(self._index, text.data, text.starts[short], text.ends[short], values)
        found = short[values != NOT_FOUND]
        starts = text.starts[found]
        marks = text._replace(starts=starts, ends=starts + len(_MARK.encode()))
        return Parts(marks, np.searchsorted(found, np.arange(len(text.starts) + 1)))
