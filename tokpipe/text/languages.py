"""Language labels: their names, and which of them a user means. Labels themselves are never changed or merged."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

import langcodes
import pycountry


class _Tag(NamedTuple):
    code: str  # of ISO 639-3, where the label starts with any ISO code
    script: str | None
    rest: frozenset[str]


@functools.cache
def _parse(label: str) -> _Tag:
    code, *parts = re.split(r"[-_]", label.lower())
    found = [pycountry.languages.get(**{kind: code}) for kind in ("alpha_2", "alpha_3", "bibliographic")]
    script = next((part for part in parts if pycountry.scripts.get(alpha_4=part)), None)
    return _Tag(next((one.alpha_3 for one in found if one), code), script, frozenset(parts) - {script or ""})


def language_name(label: str) -> str:
    """Empty if the label is no language code."""
    tag = _parse(label)
    language = pycountry.languages.get(alpha_3=tag.code)
    if language is None:
        return ""
    name = re.sub(r" \((macrolanguage|individual language|[\d-]+)\)", "", language.name)
    script = {"hans": "Simplified", "hant": "Traditional"}.get(tag.script or "")
    if not script and tag.script not in (None, _usual_script(tag)):
        script = getattr(pycountry.scripts.get(alpha_4=tag.script), "name", "").partition(" (")[0]
    return ", ".join(
        filter(None, [name, None if script in name.split() else script, *sorted(part.upper() for part in tag.rest)])
    )


def _common_code(code: str) -> str:
    """The code that is in common use: `ar` for Standard Arabic, but not for Egyptian."""
    return langcodes.standardize_tag(code, macro=True) if re.fullmatch("[a-z]{2,3}", code) else code


def _usual_script(tag: _Tag) -> str | None:
    """In its region, if it names one: Chinese in Taiwan is traditional."""
    if not re.fullmatch("[a-z]{2,3}", tag.code):
        return None
    region = next((part.upper() for part in sorted(tag.rest) if re.fullmatch("[a-z]{2}", part)), None)
    language = langcodes.get(_common_code(tag.code)).update_dict({"territory": region} if region else {})
    return (language.maximize().script or "").lower().replace("kore", "hang")


def matching(query: str, labels: Iterable[str], closest: bool = False) -> list[str]:
    """The labels of a language, in whatever script or variety the query leaves open; or only the closest of them."""
    wanted, labels = _parse(query), list(labels)
    fitting = [
        label
        for label in labels
        for tag in [_parse(label)]
        if wanted.rest <= tag.rest and wanted.script in (None, tag.script or _usual_script(tag))
    ]
    same = [label for label in fitting if _parse(label).code == wanted.code]
    same = same or [label for label in fitting if _common_code(_parse(label).code) == _common_code(wanted.code)]
    if closest:
        return [query] if query in labels else [label for label in same if _parse(label) == wanted] or same
    return same


def counterpart(label: str, others: Iterable[str]) -> str | None:
    """The one of other people's labels that means the same. A label without a script means the usual one."""
    found = matching(label, others, closest=True)
    if len(found) > 1:
        found = [other for other in found if _parse(other).script == _usual_script(_parse(label))]
    return found[0] if len(found) == 1 else None
