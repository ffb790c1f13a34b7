"""Downloading tokenizers by their name on the Hugging Face Hub."""

import os
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

from tokpipe.errors import TryAgainError, UsageError
from tokpipe.extras import require

_NO_SUCH_MODEL = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def download(name: str, candidates: Mapping[str, Iterable[str]]) -> Path:
    """Download the first candidate that a model has, and from the same commit the companions listed under it."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    hub = require("huggingface_hub", "hub", f"There is no file {name}, and looking it up as a model name")
    try:
        file = _fetch_first(hub, name, candidates)
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        cause = error.__cause__ if isinstance(error, hub.errors.LocalEntryNotFoundError) else error
        if _status(cause) in _NO_SUCH_MODEL or isinstance(cause, ValueError):
            raise _no_such_model(name) from None
        raise TryAgainError(
            f"There is no file {name}, and the Hugging Face Hub cannot be reached ({type(cause).__name__}). "
            "Check the path, or try again."
        ) from None
    if file is None:
        raise _no_such_model(name)
    return file


def _fetch_first(hub: Any, name: str, candidates: Mapping[str, Iterable[str]]) -> Path | None:
    model, _, revision = name.partition("@")
    for candidate, companions in candidates.items():
        file = _fetch(hub, model, candidate, revision or None)
        if file is not None:
            commit = file.parent.name  # the cache has a folder for each commit
            for companion in companions:
                _fetch(hub, model, companion, commit)
            return file
    return None


def _fetch(hub: Any, model: str, file_name: str, revision: str | None) -> Path | None:
    """Download one file into the Hub's cache. Return None if the model has no such file."""
    try:
        return Path(hub.hf_hub_download(model, file_name, revision=revision))
    except hub.errors.RemoteEntryNotFoundError:
        return None
    except hub.errors.LocalEntryNotFoundError as error:
        cached_as_missing = hub.try_to_load_from_cache(model, file_name, revision=revision) is not None
        missing_on_mirror = _status(error.__cause__) == HTTPStatus.NOT_FOUND  # a mirror gives a bare status
        if cached_as_missing or missing_on_mirror or hub.constants.HF_HUB_OFFLINE:
            return None
        raise


def _status(error: BaseException | None) -> int | None:
    """Return the HTTP status behind an error, if it has one."""
    response = getattr(error, "response", None)
    return getattr(response, "status_code", None)


def _no_such_model(name: str) -> UsageError:
    return UsageError(
        f"There is no tokenizer at {name}, and the Hugging Face Hub has no such model or revision with one. "
        "Check the path or name. A gated model needs HF_TOKEN, and one that is not cached needs HF_HUB_OFFLINE unset."
    )
