"""Showing text and tokens to a person, with nothing left that a terminal would obey."""

import unicodedata

_BLANKS = {" ": "·", "\n": "↵", "\t": "→", "\r": "␍"}


_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def visible(text: str) -> str:
    """Text with every character that a terminal would obey, or that would reorder its neighbours, spelled out."""

    def obeyed(character: str) -> bool:
        category = unicodedata.category(character)
        return category in ("Cc", "Cs", "Zl", "Zp") or unicodedata.bidirectional(character) in _REORDERING

    return "".join(ascii(character)[1:-1] if obeyed(character) else character for character in text)


def spell(token: bytes) -> str:
    """Blanks as signs, and bytes that are no whole character, or an invisible one, as <0xF0>."""
    parts = []
    for character in token.decode(errors="surrogateescape"):
        if character in _BLANKS:
            parts.append(_BLANKS[character])
        elif unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zs", "Zl", "Zp"):
            parts += (f"<0x{byte:02X}>" for byte in character.encode(errors="surrogateescape"))
        else:
            parts.append(character)
    # A mark with no letter would attach itself to the token before.
    return ("◌" if parts and unicodedata.category(parts[0][0]).startswith("M") else "") + "".join(parts)
