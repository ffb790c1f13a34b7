"""Random patterns and texts over one small alphabet, and patterns that published tokenizers use."""

import random

LETTERS = "aabbsStTkKſ\u212aßéÉ中あ𐐀\u0301"
OTHERS = "  \n\r\t\u00a00123٣²'.-/_!😀"
_LITERALS = [*"aabbstkKé中𐐀 01'/😀", r"\n", r"\r", r"\.", r"\-", r"\x61", r"\x{4E2D}", r"\u00e9"]
_NAMED = [rf"\{letter}" for letter in "sSdDwW"] + [r"\p{L}", r"\p{Lu}", r"\p{N}", r"\P{L}", r"\p{M}", r"\p{Han}"]
_RANGES = ["a-z", "A-Z", "0-9", "a-b", "à-ÿ"]
_ANCHORS = ["^", "$", r"\A", r"\z", r"\b", r"\B"]
_REPEATS = ["?", "*", "+", "+", "{2}", "{1,3}", "{2,}", "{0,2}"]

_O200K_TAIL = r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_CAPITAL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
PUBLISHED = {
    "qwen3.5": _CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
    "kimi-k2": rf"[\p{{Han}}]+|[^\r\n\p{{L}}\p{{N}}]?{_CAPITAL}*{_SMALL}+{_CONTRACTIONS}?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{_CAPITAL}+{_SMALL}*{_CONTRACTIONS}?{_O200K_TAIL}",
    "bloom": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "falcon": "[0-9][0-9][0-9]",
    "command": r"\d{1,3}(?=(?:\d{3})*\b)",
    "from-the-right": r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",
    "superbpe": r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",
    "superbpe-digits": r"(?=(\d{3})+(?!\d))",
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    "deepseek-letters": r"\s?[A-Za-zµÀ-ÖØ-öø-ƺ𐐀-𐑏]+",
    "deepseek-signs": r"\s?[!-/:-~！-／：-～‘-‟　-。]+",
    "deepseek-tail": r"\s+$",
    "deepseek-coder": r"\s?\p{L}+",
}


def random_text(rng: random.Random, longest: int = 24) -> str:
    alphabet = rng.sample(LETTERS + OTHERS, rng.choice([2, 4, 8, 30]))
    return "".join(rng.choices(alphabet, k=rng.randrange(longest)))


def random_pattern(rng: random.Random, depth: int = 2) -> str:
    """Return a pattern. Not every library takes every one."""
    alternatives = ["".join(_item(rng, depth) for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3))]
    return "|".join(alternatives)


def _item(rng: random.Random, depth: int) -> str:
    roll = rng.random()
    if roll < 0.06:
        return rng.choice(_ANCHORS)
    if roll < 0.1:
        return f"(?<{rng.choice('=!')}{_one_character(rng)})"
    if roll < 0.18 and depth:
        return f"(?{rng.choice('=!')}{random_pattern(rng, depth - 1)})"
    if roll < 0.35 and depth:
        atom = f"({rng.choice(['', '?:', '?:', '?>', '?i:', '?m:'])}{random_pattern(rng, depth - 1)})"
    else:
        atom = _one_character(rng)
    if rng.random() < 0.5:
        return atom
    return atom + rng.choice(_REPEATS) + rng.choice(["", "", "", "?", "+"])


def _one_character(rng: random.Random) -> str:
    return rng.choice([rng.choice(_LITERALS), rng.choice([*_NAMED, "."]), _bracketed(rng)])


def _bracketed(rng: random.Random) -> str:
    members = "".join(rng.choices(_LITERALS + _NAMED + _RANGES, k=rng.randint(1, 3)))
    if rng.random() < 0.15:
        members += rng.choice(["", "&&"]) + _bracketed(rng)
    return f"[{rng.choice(['', '', '^'])}{members}]"
