"""Write the kernels' unicode_classes.txt from what Hugging Face tokenizers 0.23 does with each character.

Its regex engine, its normalizers and Rust itself each follow another Unicode version, and none follows Python's.
So the library that must be agreed with is asked directly.
"""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2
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
RANGES_PER_LINE = 9
LOWERED_PER_LINE = 18
# Combining marks of the highest and of the lowest combining class.
LAST_MARK = "\u0345"
FIRST_MARK = "\u0334"
# Characters that the rules for graphemes single out.
GRAVE = "\u0300"
JOINER = "\u200d"
PICTOGRAPH = "©"
CONSONANT = "\u0915"
VIRAMA = "\u094d"


def matching(pattern: str) -> str:
    """Return the characters that a class matches in the library's regex engine."""
    keep_matches = pre_tokenizers.Split(Regex(pattern + "+"), "removed", invert=True)
    return "".join(run for run, _ in keep_matches.pre_tokenize_str(EVERYTHING))


def changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    """Return what each character becomes that a normalizer changes when it stands alone."""
    characters = EVERYTHING[1:]  # the first, NUL, keeps the others apart
    results = normalizer.normalize_str("\0".join(characters)).split("\0")
    return {old: new for old, new in zip(characters, results, strict=True) if old != new}


def ranges(characters: Iterable[str]) -> list[str]:
    """Spell some characters as ranges of code points, such as 41-5A."""
    points = set(map(ord, characters))
    firsts = sorted(point for point in points if point - 1 not in points)
    lasts = sorted(point for point in points if point + 1 not in points)
    return [f"{first:X}-{last:X}" for first, last in zip(firsts, lasts, strict=True)]


def extra_digits() -> set[str]:
    """Return the characters that the Digits pre-tokenizer cuts out, but the regex engine takes for no number."""
    cut = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str("xx".join(EVERYTHING))
    digits = {pre_token for pre_token, _ in cut if len(pre_token) == 1}
    numbers = set(matching(CLASSES["number"]))
    assert digits >= numbers
    return digits - numbers


def is_reordered(mark: str) -> bool:
    """Return whether the library knows a mark: it then moves it before the last mark, or behind the first."""
    probe = LAST_MARK + mark + FIRST_MARK
    return normalizers.NFD().normalize_str(probe) != probe


def normal_forms() -> dict[str, Iterable[str]]:
    """Return the classes of characters that matter to NFC and NFKC."""
    decompositions = changes(normalizers.NFD())
    changed_by_nfc = changes(normalizers.NFC())
    recomposed = [sequence for character, sequence in decompositions.items() if character not in changed_by_nfc]
    marks = [mark for mark in EVERYTHING if unicodedata.combining(mark) and mark not in decompositions]
    return {
        "base": {sequence[0] for sequence in recomposed} | (decompositions.keys() - changed_by_nfc.keys()),
        "combining": [mark for mark in marks if is_reordered(mark)],
        "joining": {character for sequence in recomposed for character in sequence[1:]},
        "nfc": changed_by_nfc,
        "nfkc": changes(normalizers.NFKC()),
        "nfd": decompositions,
        "nfkd": changes(normalizers.NFKD()),
    }


def bert_classes() -> dict[str, Iterable[str]]:
    """Return the characters that the steps of BERT's normalizer change."""

    def changed_by(step: str) -> dict[str, str]:
        steps = dict.fromkeys(("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"), False)
        normalizer = normalizers.BertNormalizer(**steps | {step: True})
        return {old: new for old in EVERYTHING if (new := normalizer.normalize_str(old)) != old}

    cleaned = changed_by("clean_text")
    return {
        "unclean": [old for old, new in cleaned.items() if not new],
        "blank": [old for old, new in cleaned.items() if new],
        "chinese": changed_by("handle_chinese_chars"),
        "nonspacing": [old for old, new in changed_by("strip_accents").items() if not new],
        "accent": changes(normalizers.StripAccents()),
    }


def precompiled(rules: dict[str, str]) -> normalizers.Precompiled:
    """Return the library's normalizer for some rules of SentencePiece's."""
    compiled = SentencePieceNormalizer(norm_map=list(rules.items())).serialized_normalizer_spec()
    return normalizers.Precompiled(sentencepiece_model_pb2.NormalizerSpec.FromString(compiled).precompiled_charsmap)


def grapheme_classes() -> dict[str, Iterable[str]]:
    """Return the classes that tell where a grapheme ends.

    The library shows that in one way only: if it replaces the first character of a short grapheme, the rest is lost.
    """
    normalizer = precompiled(dict.fromkeys(("A", GRAVE, PICTOGRAPH, CONSONANT), "x"))

    def joining(before: str, after: str, last: str) -> set[str]:
        """Return the characters that make `last` go on with a grapheme, if they stand between `before` and `after`."""
        probes = {character: before + character + after + last + FIRST_MARK for character in EVERYTHING}
        return {character for character, probe in probes.items() if normalizer.normalize_str(probe)[-1] == FIRST_MARK}

    prepending = joining("", "", "A")
    return {
        "grapheme_control": set(EVERYTHING) - joining("", "", GRAVE) - {"A"},  # which has a rule of its own
        "grapheme_prepend": prepending,
        "grapheme_attached": [
            character for character in EVERYTHING if normalizer.normalize_str("A" + character) == "x"
        ],
        "grapheme_extend": joining(PICTOGRAPH, JOINER, PICTOGRAPH) - joining("", JOINER, PICTOGRAPH),
        "grapheme_pictograph": joining("", JOINER, PICTOGRAPH),
        "grapheme_consonant": joining("", VIRAMA, CONSONANT),
        "grapheme_linker": joining(CONSONANT, "", CONSONANT) - prepending,
        "grapheme_conjunct": joining(CONSONANT + VIRAMA, "", CONSONANT) - prepending,
    }


def lines_of(name: str, items: list[str], per_line: int) -> list[str]:
    """Return the lines of one class. A class without items still has a line."""
    if not items:
        return [name]
    return [" ".join([name, *items[start : start + per_line]]) for start in range(0, len(items), per_line)]


def render() -> str:
    """Return the content of the file."""
    lowercase = changes(normalizers.Lowercase())
    classes = {name: matching(pattern) for name, pattern in CLASSES.items()}
    classes["digit"] = extra_digits()
    classes |= normal_forms()
    classes |= bert_classes()
    classes |= grapheme_classes()
    classes["cased"] = lowercase.keys()
    lines = ["# Code points by class, in hexadecimal. Made by scripts/make_unicode_classes.py."]
    for name, characters in classes.items():
        lines += lines_of(name, ranges(characters), RANGES_PER_LINE)
    # What each cased character becomes, in the same order.
    lowered = ["+".join(f"{ord(character):X}" for character in result) for result in lowercase.values()]
    lines += lines_of("lowered", lowered, LOWERED_PER_LINE)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render())
