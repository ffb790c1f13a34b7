"""Stands in for pyarrow, and imports it when one of its names is first used."""

from typing import Any


def __getattr__(name: str) -> Any:
    import pyarrow

    return getattr(pyarrow, name)
