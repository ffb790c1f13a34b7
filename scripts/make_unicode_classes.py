"""Write tokpipe/kernels/unicode_classes.txt from what Hugging Face's regex engine matches.

Python's own tables follow another Unicode version, so the engine that must be agreed with is asked directly.
"""

import itertools
from pathlib import Path

from tokenizers import Regex, pre_tokenizers

CLASSES = {
    "upper": r"[\p{Lu}\p{Lt}]",
    "lower": r"\p{Ll}",
    "caseless": r"[\p{Lm}\p{Lo}]",
    "mark": r"\p{M}",
    "number": r"\p{N}",
    "space": r"[^\S\r\n]",
    "newline": r"[\r\n]",
}
TARGET = Path(__file__).parent.parent / "tokpipe" / "kernels" / "unicode_classes.txt"


def ranges(pattern: str) -> list[str]:
    everything = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)
    keep_matches = pre_tokenizers.Split(Regex(pattern + "+"), "removed", invert=True)
    return [f"{ord(run[0]):X}-{ord(run[-1]):X}" for run, _ in keep_matches.pre_tokenize_str(everything)]


def render() -> str:
    lines = ["# Code points by class, in hexadecimal. Made by scripts/make_unicode_classes.py."]
    for name, pattern in CLASSES.items():
        found = iter(ranges(pattern))
        while row := list(itertools.islice(found, 9)):
            lines.append(" ".join([name, *row]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render())
