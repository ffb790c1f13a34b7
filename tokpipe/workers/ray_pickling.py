"""Pickles for a worker on another machine: paths are made absolute, and a SentOnce value is only named."""

import io
import os
import pickle
from pathlib import Path
from typing import Any, NamedTuple

from tokpipe.workers.sent_once import SentOnce

_received: dict[str, Any] = {}  # the SentOnce values that this worker has unpickled, by name


class _AbsolutePath(NamedTuple):
    path: str


class _SentValue(NamedTuple):
    name: str


def dumps(value: Any, sent: dict[str, Any]) -> bytes:
    """Pickle a value. `sent` has a reference into Ray's object store for each SentOnce value, and gains any new one."""
    file = io.BytesIO()
    _Pickler(file, sent).dump(value)
    return file.getvalue()


def loads(content: bytes, sent: dict[str, Any]) -> Any:
    """Return the value that `dumps` was given."""
    return _Unpickler(io.BytesIO(content), sent).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, sent: dict[str, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._sent = sent

    def persistent_id(self, value: Any) -> _AbsolutePath | _SentValue | None:
        if isinstance(value, Path):
            return _AbsolutePath(os.path.abspath(value))  # a worker has another working folder
        if isinstance(value, SentOnce):
            return self._send_once(value)
        return None

    def _send_once(self, value: SentOnce) -> _SentValue:
        import ray

        name = value.__sent_as__()
        if name not in self._sent:
            self._sent[name] = ray.put(pickle.dumps(value))
        return _SentValue(name)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, sent: dict[str, Any]) -> None:
        super().__init__(file)
        self._sent = sent

    def persistent_load(self, reference: _AbsolutePath | _SentValue) -> Any:
        import ray

        if isinstance(reference, _AbsolutePath):
            return Path(reference.path)
        if reference.name not in _received:
            _received[reference.name] = pickle.loads(ray.get(self._sent[reference.name]))
        return _received[reference.name]
