"""Language labels: their names, and which of them a user means. Labels themselves are never changed or merged."""

import functools
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import langcodes
import pycountry

_LANGUAGE_CODE = re.compile("[a-z]{2,3}")
_REGION_CODE = re.compile("[a-z]{2}")
# What ISO 639-3 adds to some names, as in "Swahili (macrolanguage)" and "Modern Greek (1453-)".
_REMARK_IN_NAME = re.compile(r" \((macrolanguage|individual language|[\d-]+)\)")
_CHINESE_SCRIPTS = {"hans": "Simplified", "hant": "Traditional"}


class _Tag(NamedTuple):
    """A label such as pt-BR or zho_Hant, taken apart and in lower case."""

    code: str  # of ISO 639-3, if the label starts with any ISO code
    script: str | None
    varieties: frozenset[str]  # all its other subtags, such as a region


def load_language_tables() -> None:
    """Load the tables that are otherwise read when they are first needed."""
    twin_labels(["en-Latn"])


def language_name(label: str) -> str:
    """Return the English name for a label, such as "Portuguese, BR". It is empty if the label is no language code."""
    tag = _parse(label)
    language = pycountry.languages.get(alpha_3=tag.code)
    if language is None:
        return ""
    name = _REMARK_IN_NAME.sub("", language.name)
    script = _notable_script(tag)
    if script in name.split():
        script = ""
    varieties = sorted(variety.upper() for variety in tag.varieties)
    return ", ".join(filter(None, [name, script, *varieties]))


def language_names(labels: Collection[str]) -> dict[str, str]:
    """Return the name for each of one corpus's labels, or nothing for one that is a language code only by chance.

    Most words of three letters are a rare language's code, as Lua and TeX are. Such a label is taken for a code only if
    it is written as codes are, and the corpus's labels are not mostly something else.
    """
    names = {label: language_name(label) for label in labels}
    are_mostly_codes = 2 * sum(map(bool, names.values())) >= len(names)
    for label in filter(str.isalpha, labels):  # a script or a region leaves no doubt
        if is_widely_used(label):
            is_code = label.islower() or label.isupper() or are_mostly_codes
        else:
            is_code = label.islower() and are_mostly_codes
        if not is_code:
            names[label] = ""
    return names


def twin_labels(labels: Collection[str]) -> list[list[str]]:
    """Return the groups of labels that mean one language in one script, such as hi, HI and hin_Deva."""
    short_codes = {label.lower() for label in labels if len(label) == 2}
    groups: dict[_Tag, list[str]] = {}
    for label, name in language_names(labels).items():
        tag = _parse(label)
        if not name:
            same = _Tag(label.strip().lower(), None, frozenset())
        elif _common_code(tag.code) in short_codes:  # as `ar` stands for arb_Arab
            same = _Tag(_common_code(tag.code), tag.script or _usual_script(tag), tag.varieties)
        else:
            same = tag._replace(script=tag.script or _usual_script(tag))
        groups.setdefault(same, []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def is_widely_used(label: str) -> bool:
    """Return whether a label is that of one of the languages which also have a code of two letters."""
    return hasattr(pycountry.languages.get(alpha_3=_parse(label).code), "alpha_2")


def matching(query: str, labels: Iterable[str]) -> list[str]:
    """Return the labels of the query's language, in whatever script or variety the query leaves open."""
    wanted = _parse(query)
    candidates = [label for label in labels if _has_script_and_varieties(_parse(label), wanted)]
    same_code = [label for label in candidates if _parse(label).code == wanted.code]
    if same_code:
        return same_code
    return [label for label in candidates if _common_code(_parse(label).code) == _common_code(wanted.code)]


def closest_matching(query: str, labels: Iterable[str]) -> list[str]:
    """Return the query if it is a label; or else the labels that say just the same; or else all that match it."""
    labels = list(labels)
    if query in labels:
        return [query]
    matches = matching(query, labels)
    equivalents = [label for label in matches if _parse(label) == _parse(query)]
    return equivalents or matches


def counterpart(label: str, others: Iterable[str]) -> str | None:
    """Return the one among another corpus's labels that means the same. No script stands for the usual one."""
    found = closest_matching(label, others)
    if len(found) > 1:
        usual_script = _usual_script(_parse(label))
        found = [other for other in found if _parse(other).script == usual_script]
    return found[0] if len(found) == 1 else None


@functools.cache
def _parse(label: str) -> _Tag:
    code, *subtags = re.split(r"[-_]", label.lower())
    script = next((subtag for subtag in subtags if pycountry.scripts.get(alpha_4=subtag)), None)
    varieties = frozenset(subtags) - {script or ""}
    return _Tag(_three_letter_code(code), script, varieties)


def _three_letter_code(code: str) -> str:
    """Return the ISO 639-3 code for any ISO code of a language, and any other code as it is."""
    language = (
        pycountry.languages.get(alpha_2=code)
        or pycountry.languages.get(alpha_3=code)
        or pycountry.languages.get(bibliographic=code)
    )
    return str(language.alpha_3) if language else code


def _common_code(code: str) -> str:
    """Return the code that is in common use: `ar` for Standard Arabic, but not for Egyptian."""
    if not _LANGUAGE_CODE.fullmatch(code):
        return code
    return langcodes.standardize_tag(code, macro=True)


def _has_script_and_varieties(tag: _Tag, wanted: _Tag) -> bool:
    if not wanted.varieties <= tag.varieties:
        return False
    script = tag.script or _usual_script(tag)
    return wanted.script is None or wanted.script == script


@functools.cache
def _usual_script(tag: _Tag) -> str | None:
    """Return the script that a language is mostly written in, in any region that the tag names: `hant` for zh-TW."""
    if not _LANGUAGE_CODE.fullmatch(tag.code):
        return None
    language = langcodes.get(_common_code(tag.code))
    regions = sorted(filter(_REGION_CODE.fullmatch, tag.varieties))
    if regions:
        language = language.update_dict({"territory": regions[0].upper()})
    script = (language.maximize().script or "").lower()
    # Unicode has a code for Hangul mixed with Han, but corpora label Korean as Hangul.
    return "hang" if script == "kore" else script


def _notable_script(tag: _Tag) -> str:
    """Return the name of a tag's script, or nothing if it goes without saying."""
    if tag.script is None:
        return ""
    if tag.script in _CHINESE_SCRIPTS:
        return _CHINESE_SCRIPTS[tag.script]
    if tag.script == _usual_script(tag):
        return ""
    script = pycountry.scripts.get(alpha_4=tag.script)
    if script is None:
        return ""
    name, _, _other_names = str(script.name).partition(" (")
    return name
