"""Printing a document's text with what is trained on set off: in colour, or else in brackets."""

from collections.abc import Sequence
from typing import Any

from tokpipe.cli.console import PlainConsole
from tokpipe.cli.tokens import TRAINED_STYLE, UNTRAINED_STYLE, Line, has_colour, print_lines
from tokpipe.text.showing import visible

_MOST_SHOWN = 240  # characters of each stretch of an example
_MOST_STRETCHES = 12


def print_document(match: dict[str, Any], *, abridged: bool = False) -> None:
    """Print the text of a document that `trace` has found."""
    stretches = _stretches(match["text"], match["trained"]) if "trained" in match else [(match["text"], "")]
    if abridged:
        rest = [("\n[…]", UNTRAINED_STYLE)] if stretches[_MOST_STRETCHES:] else []
        stretches = [(_shortened(text), style) for text, style in stretches[:_MOST_STRETCHES]] + rest
    shows_colour = _shows_colour()
    lines: list[Line] = [[]]
    for text, style in stretches:
        if style == TRAINED_STYLE:
            # A line break takes no colour, and is often what a mask has wrong.
            text = text.replace("\n", "↵\n") if shows_colour else f"⟦{text}⟧"
        first, *more = map(visible, text.expandtabs().split("\n"))
        lines[-1].append((first, style))
        lines += [[(line, style)] for line in more]
    print_lines(lines)


def print_first_example(match: dict[str, Any]) -> None:
    print(f"\nThe first example, {visible(match['id'])}. What is trained on is {how_it_is_set_off()}:\n")
    print_document(match, abridged=True)


def how_it_is_set_off() -> str:
    return "green" if _shows_colour() else "in ⟦brackets⟧"


def _shows_colour() -> bool:
    console = PlainConsole()
    return has_colour() and console.color_system is not None and not console.no_color


def _stretches(text: str, trained: Sequence[Sequence[int]]) -> Line:
    stretches = []
    previous_end = 0
    for start, end in trained:
        stretches += [(text[previous_end:start], UNTRAINED_STYLE), (text[start:end], TRAINED_STYLE)]
        previous_end = end
    return [*stretches, (text[previous_end:], UNTRAINED_STYLE)]


def _shortened(text: str) -> str:
    """Keep both ends, which is where a mask goes wrong."""
    if len(text) <= _MOST_SHOWN:
        return text
    return f"{text[: _MOST_SHOWN // 2]} […] {text[-_MOST_SHOWN // 2 :]}"
