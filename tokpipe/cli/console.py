"""The console that results are printed on."""

import errno

from rich.console import Console


class PlainConsole(Console):
    """Prints users' text as text, never as markup."""

    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "closed")  # rich would exit with 1, the code for a bug
