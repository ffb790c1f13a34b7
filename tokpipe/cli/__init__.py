"""The command line. Importing it loads no heavy library, so that --help is instant."""

from tokpipe.cli.commands import main

__all__ = ["main"]
