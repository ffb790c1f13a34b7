"""Turn a text corpus into a tokenizer, Parquet token shards and a per-language report."""

import importlib
from typing import TYPE_CHECKING, Any

from tokpipe import forks as _forks  # noqa: F401 - it guards the imports that `__getattr__` makes
from tokpipe.errors import TokpipeError
from tokpipe.version import __version__ as __version__

if TYPE_CHECKING:
    from tokpipe.api import count, encode, export, prune, report, run, show, train, vocab
    from tokpipe.reading import Dataset
    from tokpipe.settings import Corpus
    from tokpipe.tokenizer import Tokenizer

__all__ = [
    "Corpus",
    "Dataset",
    "Tokenizer",
    "TokpipeError",
    "count",
    "encode",
    "export",
    "prune",
    "report",
    "run",
    "show",
    "train",
    "vocab",
]

# The others are in api.py.
_HOMES = {"Corpus": "tokpipe.settings", "Dataset": "tokpipe.reading", "Tokenizer": "tokpipe.tokenizer"}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that a command or a script loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'tokpipe' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "tokpipe.api")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
