"""The Unicode script of each entry.

Python's unicodedata has no scripts, and tokenizer/patterns/ has only the commonest. polars' regex engine has all.
The report that encode writes does without polars, so metrics/vocabulary.py has a rougher `script_of`, by names.
"""

import re
from collections.abc import Iterable, Sequence

import polars as pl
import pycountry

MIXED = "mixed"  # of an entry in several scripts
NO_SCRIPT = "none"  # of one that has only what all scripts share, such as 0 to 9, punctuation and white space

_SHARED = ("Zyyy", "Zinh")  # the codes of Common, and of Inherited, which has the accents that take their letter's
_OTHER_NAMES = re.compile(r",.*| \(.*")  # as in "Han (Hanzi, Kanji, Hanja)"


def script_labels(texts: Sequence[str]) -> list[str]:
    """Return the script of each text, or MIXED, or NO_SCRIPT."""
    by_character = _scripts_by_character(set("".join(texts)))
    labels = []
    for text in texts:
        scripts = {by_character[character] for character in text if character in by_character}
        if len(scripts) > 1:
            labels.append(MIXED)
        else:
            labels.append(scripts.pop() if scripts else NO_SCRIPT)
    return labels


def _scripts_by_character(characters: Iterable[str]) -> dict[str, str]:
    """Return the name of the script of each character that belongs to one."""
    series = pl.Series(list(characters), dtype=pl.String)
    by_character: dict[str, str] = {}
    for script in pycountry.scripts:
        if script.alpha_4 in _SHARED:
            continue
        try:
            members = series.filter(series.str.contains(rf"\p{{Script={script.alpha_4}}}"))
        except pl.exceptions.ComputeError:  # ISO 15924 also lists what is no script in Unicode, such as Fraktur
            continue
        by_character |= dict.fromkeys(members.to_list(), _OTHER_NAMES.sub("", script.name))
    return by_character
