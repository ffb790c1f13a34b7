"""Libraries that are installed only on request."""

import importlib
from typing import Any

from tokpipe.errors import UsageError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import and return a module. If it is missing, say that `purpose` needs it, and which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{purpose} needs the package {module} ({error}). Install tokpipe[{extra}]: "
            f"in tokpipe's folder, pip install '.[{extra}]'."
        ) from None
