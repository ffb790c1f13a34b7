"""Write the kernels' unicode_classes.txt from what Hugging Face tokenizers 0.23 does with each character.

Its regex engine, its normalizers and Rust itself each follow another Unicode version, and none follows Python's.
So the library that must be agreed with is asked directly.
"""

import itertools
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from tokenizers import Regex, normalizers, pre_tokenizers

CLASSES = {
    "upper": r"[\p{Lu}\p{Lt}]",
    "lower": r"\p{Ll}",
    "caseless": r"[\p{Lm}\p{Lo}]",
    "mark": r"\p{M}",
    "number": r"\p{N}",
    "space": r"[^\S\r\n]",
    "newline": r"[\r\n]",
    "punctuation": r"\p{P}",
    "symbol": r"\p{S}",
}
TARGET = Path(__file__).parent.parent / "tokpipe" / "kernels" / "pretokenize" / "unicode_classes.txt"
EVERYTHING = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)


def matching(pattern: str) -> str:
    keep_matches = pre_tokenizers.Split(Regex(pattern + "+"), "removed", invert=True)
    return "".join(run for run, _ in keep_matches.pre_tokenize_str(EVERYTHING))


def changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    results = normalizer.normalize_str("\0".join(EVERYTHING[1:])).split("\0")
    return {old: new for old, new in zip(EVERYTHING[1:], results, strict=True) if old != new}


def ranges(characters: Iterable[str]) -> list[str]:
    runs = itertools.groupby(enumerate(sorted(map(ord, characters))), lambda pair: pair[1] - pair[0])
    return [f"{run[0][1]:X}-{run[-1][1]:X}" for run in (list(run) for _, run in runs)]


def normal_forms() -> dict[str, Iterable[str]]:
    parts, nfc = changes(normalizers.NFD()), changes(normalizers.NFC())
    composed = [spelled for whole, spelled in parts.items() if whole not in nfc]
    probe = normalizers.NFD().normalize_str
    # A mark that the library knows is moved before one of the highest class, or behind one of the lowest.
    marks = (one for one in EVERYTHING if unicodedata.combining(one) and one not in parts)
    return {
        "base": {spelled[0] for spelled in composed} | (parts.keys() - nfc.keys()),
        "combining": [one for one in marks if probe(f"\u0345{one}\u0334") != f"\u0345{one}\u0334"],
        "joining": {one for spelled in composed for one in spelled[1:]},
        "nfc": nfc,
        "nfkc": changes(normalizers.NFKC()),
    }


def render() -> str:
    rows = {name: ranges(matching(pattern)) for name, pattern in CLASSES.items()}
    pieces = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str("xx".join(EVERYTHING))
    digits, numbers = {piece for piece, _ in pieces if len(piece) == 1}, set(matching(CLASSES["number"]))
    assert digits >= numbers
    rows["digit"] = ranges(digits - numbers)
    rows |= {name: ranges(characters) for name, characters in normal_forms().items()}
    lowered = changes(normalizers.Lowercase())
    rows["cased"] = ranges(lowered)
    rows["lowered"] = ["+".join(f"{ord(one):X}" for one in small) for small in lowered.values()]
    lines = ["# Code points by class, in hexadecimal. Made by scripts/make_unicode_classes.py."]
    for name, items in rows.items():
        step = 18 if name == "lowered" else 9
        lines += (" ".join([name, *items[k : k + step]]) for k in range(0, len(items) or 1, step))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render())
