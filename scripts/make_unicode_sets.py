"""Write the pattern compiler's unicode_sets.txt from what tokenizers 0.23 and tiktoken do with each character.

A row is named as a pattern spells its set. tiktoken has a row of its own only where it differs from tokenizers.
"""

from collections.abc import Iterable
from pathlib import Path

import tiktoken
from make_unicode_classes import EVERYTHING, RANGES_PER_LINE, lines_of, ranges
from tokenizers import Regex, normalizers, pre_tokenizers

TARGET = Path(__file__).parent.parent / "tokpipe" / "tokenizer" / "patterns" / "unicode_sets.txt"
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
SCRIPTS = """
    Arabic Armenian Bengali Bopomofo Canadian_Aboriginal Cherokee Common Coptic Cyrillic Devanagari Ethiopic Georgian
    Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Inherited Javanese Kannada Katakana Khmer Lao Latin Malayalam
    Mongolian Myanmar Nko Ol_Chiki Oriya Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Tifinagh Yi
"""
OTHER_PROPERTIES = "Alphabetic Lowercase Uppercase White_Space Emoji Emoji_Presentation Extended_Pictographic"
PROPERTIES = [rf"\p{{{name}}}" for name in f"{CATEGORIES} {SCRIPTS} {OTHER_PROPERTIES}".split()]
SHORTHANDS = [r"\s", r"\d", r"\w", r"[\w]"]  # to Oniguruma, \w is another set inside brackets
BYTES_AS_RANKS = {bytes([byte]): byte for byte in range(256)}


def kept_by(step: pre_tokenizers.PreTokenizer, text: str) -> str:
    """Return the characters that a step does not drop."""
    return "".join(part for part, _ in step.pre_tokenize_str(text))


def tokenizers_matches(pattern: str, text: str = EVERYTHING) -> str:
    """Return what is left once all else is deleted. A Split step has the same engine, but is six times as slow."""
    return normalizers.Replace(Regex(rf"(?:(?!{pattern})[\s\S])+"), "").normalize_str(text)


def tiktoken_matches(pattern: str, text: str = EVERYTHING) -> str:
    encoding = tiktoken.Encoding("probe", pat_str=pattern, mergeable_ranks=BYTES_AS_RANKS, special_tokens={})
    return bytes(encoding.encode_ordinary(text)).decode()


def cut_out_by(step: pre_tokenizers.PreTokenizer) -> set[str]:
    """Return the characters that a step cuts off the letters on both sides."""
    return {part for part, _ in step.pre_tokenize_str("xx".join(["", *EVERYTHING, ""])) if len(part) == 1}


def sets_of_steps() -> dict[str, Iterable[str]]:
    """Return the sets that tokenizers' steps use which have no pattern."""
    spaces = set(EVERYTHING) - set(kept_by(pre_tokenizers.WhitespaceSplit(), EVERYTHING))
    assert spaces == set(tokenizers_matches(r"\s"))
    assert spaces == set(EVERYTHING) - set(kept_by(pre_tokenizers.Whitespace(), EVERYTHING))
    return {
        "numeric": cut_out_by(pre_tokenizers.Digits(individual_digits=True)),
        "punctuation": cut_out_by(pre_tokenizers.Punctuation()),
        "word": set(EVERYTHING) - spaces - cut_out_by(pre_tokenizers.Whitespace()),
    }


def case_rows() -> tuple[list[str], list[str]]:
    """Return the groups of characters that differ only in case, and the characters that fold to several."""
    cased = tokenizers_matches(r"[\p{Cased}\p{Changes_When_Casemapped}]")
    apart = "\0".join(cased)
    long_folds = [character for character in cased if len(character.casefold()) > 1]
    groups = set()
    for character in cased:
        group = tiktoken_matches(f"(?i:{character})", apart)
        assert character in long_folds or group == tokenizers_matches(f"(?i:{character})", apart)
        if len(group) > 1:
            groups.add(group)
    return ["+".join(f"{ord(character):X}" for character in group) for group in sorted(groups)], long_folds


def render() -> str:
    """Return the content of the file."""
    sets = sets_of_steps()
    for pattern in [*SHORTHANDS, *PROPERTIES]:
        sets[pattern] = tokenizers_matches(pattern)
        in_tiktoken = tiktoken_matches(pattern)
        if in_tiktoken != sets[pattern]:
            sets[f"tiktoken:{pattern}"] = in_tiktoken
    case_groups, sets["long_folds"] = case_rows()
    lines = ["# Sets of code points, in hexadecimal. Made by scripts/make_unicode_sets.py."]
    for name, characters in sets.items():
        lines += lines_of(name, ranges(characters), RANGES_PER_LINE)
    lines += lines_of("case_groups", case_groups, RANGES_PER_LINE)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render())
