"""Showing text and tokens to a person, with nothing left that a terminal would obey."""

import unicodedata

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"  # how a cell starts that a spreadsheet would run

_SIGNS_FOR_BLANKS = {" ": "·", "\n": "↵", "\t": "→", "\r": "␍"}
_DOTTED_CIRCLE = "◌"

# Unicode's general categories of control characters, surrogates, and line and paragraph separators.
_CONTROL_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
# Format characters and spaces leave no ink either.
_INVISIBLE_CATEGORIES = _CONTROL_CATEGORIES | {"Cf", "Zs"}
# The bidirectional classes of the characters that change the order in which their neighbours are shown.
_REORDERING_CLASSES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def visible(text: str) -> str:
    """Return the text with an escape for each character that controls a terminal or reorders its neighbours."""
    return "".join(_escaped(character) if _is_control(character) else character for character in text)


def visible_token(token: bytes) -> str:
    """Return a token as text, with signs for blanks, and <0xF0> for each byte of a partial or invisible character."""
    shown = "".join(map(_visible_character, token.decode(errors="surrogateescape")))
    if shown and is_mark(shown[0]):
        # Without a letter to sit on, the mark would attach itself to the token before.
        return _DOTTED_CIRCLE + shown
    return shown


def is_mark(character: str) -> bool:
    """Return whether a character is a combining mark, such as an accent or a vowel sign."""
    return unicodedata.category(character).startswith("M")


def _is_control(character: str) -> bool:
    if unicodedata.category(character) in _CONTROL_CATEGORIES:
        return True
    return unicodedata.bidirectional(character) in _REORDERING_CLASSES


def _escaped(character: str) -> str:
    return character.encode("unicode_escape").decode("ascii")


def _visible_character(character: str) -> str:
    if character in _SIGNS_FOR_BLANKS:
        return _SIGNS_FOR_BLANKS[character]
    if unicodedata.category(character) in _INVISIBLE_CATEGORIES:
        return "".join(f"<0x{byte:02X}>" for byte in character.encode(errors="surrogateescape"))
    return character
