"""What `show` prints: tokens in colour, each above its id."""

import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from rich.cells import cell_len

from tokpipe.log import counted
from tokpipe.text.showing import visible

Line: TypeAlias = list[tuple[str, str]]  # stretches of text, each with one of rich's styles

_TOKEN_COLOURS = ("light_sky_blue1", "pale_green1", "light_goldenrod1", "light_pink1", "plum2", "pale_turquoise1")
TRAINED_STYLE = "black on pale_green1"
UNTRAINED_STYLE = "dim"
_USUAL_COLUMNS = 80
_COLOUR_VARIABLES = ("FORCE_COLOR", "TTY_COMPATIBLE")  # with these, rich may colour what is no terminal


def print_tokens(shown: dict[str, Any]) -> None:
    """Print what one tokenizer made of a text, and then the count."""
    print_lines([*_steps_and_tokens(shown), [(_total(shown), "")]])


def print_each(results: list[dict[str, Any]]) -> None:
    """Print what several tokenizers made of a text, each under its name and its count."""
    lines: list[Line] = []
    for shown in results:
        heading = [(visible(shown["tokenizer"]), "bold"), (f": {_total(shown)}", "")]
        if shown["unknown"]:
            heading.append(
                (f" ({shown['unknown']:,} unknown: text is lost, so the count does not compare)", "bold red")
            )
        elif shown["changed"]:
            heading.append((" (the ids decode to another text)", "red"))
        if lines:
            lines.append([])
        lines += [heading, *_steps_and_tokens(shown)]
    print_lines(lines)


def _steps_and_tokens(shown: dict[str, Any]) -> list[Line]:
    """Return the steps that led to some tokens, if there are any, and then the tokens, each above its id."""
    lines = [line for step in shown.get("steps", []) for line in _step_lines(step)]
    labels = list(map(str, shown["ids"]))
    styles: Iterable[str] = (f"black on {colour}" for colour in itertools.cycle(_TOKEN_COLOURS))
    mask = shown.get("loss_mask")
    if mask is not None:
        labels = [f"{label}*" if is_trained else label for label, is_trained in zip(labels, mask, strict=True)]
        styles = [TRAINED_STYLE if is_trained else "black on grey78" for is_trained in mask]
    return [*lines, *_token_lines(shown["tokens"], labels, styles, _terminal_columns())]


def _total(shown: dict[str, Any]) -> str:
    total = counted(len(shown["ids"]), "token")
    if "loss_mask" in shown:
        return f"{total}, of which the {sum(shown['loss_mask']):,} with a * are trained on"
    return total


def has_colour() -> bool:
    return sys.stdout.isatty() or any(name in os.environ for name in _COLOUR_VARIABLES)


def print_lines(lines: list[Line]) -> None:
    if has_colour():
        _print_in_colour(lines)
    else:
        for line in lines:
            print("".join(text for text, _ in line))


def _terminal_columns() -> int:
    """Return the terminal's width, also when stdout goes to a pager on it."""
    of_stderr = os.get_terminal_size(sys.stderr.fileno()).columns if sys.stderr.isatty() else 0
    return shutil.get_terminal_size(fallback=(of_stderr or _USUAL_COLUMNS, 0)).columns


def _step_lines(step: dict[str, Any]) -> list[Line]:
    token_line = [("  ", "")]
    for token, colour in zip(step["tokens"], itertools.cycle(_TOKEN_COLOURS)):
        token_line += [(token, f"black on {colour}"), (" ", "")]
    return [[(step["step"], "bold")], token_line, []]


def _token_lines(tokens: list[str], ids: list[str], styles: Iterable[str], columns: int) -> Iterator[Line]:
    """Yield a line of tokens and a line of their ids, again and again, with an empty line between."""
    token_line: Line = []
    id_line = ""
    for token, token_id, style in zip(tokens, ids, styles, strict=False):
        width = max(cell_len(token), len(token_id)) + 1
        if id_line and len(id_line) + width > columns:
            yield from (token_line, [(id_line, "dim")], [])
            token_line = []
            id_line = ""
        token_line += [(token, style), (" " * (width - cell_len(token)), "")]
        id_line += token_id.ljust(width)
    yield from (token_line, [(id_line, "dim")])


def _print_in_colour(lines: list[Line]) -> None:
    # These take a tenth of the command's time to import.
    from rich.text import Text

    from tokpipe.cli.console import PlainConsole

    PlainConsole().print(*(Text.assemble(*line) for line in lines), sep="\n", soft_wrap=True)
