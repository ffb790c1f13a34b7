"""Tokenizers by their name on the Hugging Face Hub."""

import os
from collections.abc import Iterable
from pathlib import Path

from tokpipe.errors import TryAgainError, UsageError
from tokpipe.extras import require


def download(name: str, candidates: Iterable[str], companions: Iterable[str]) -> Path:
    """The first of the candidates that the model has, with its companions beside it, all of one commit."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    hub = require("huggingface_hub", "hub", f"There is no file {name}, and looking it up as a model name")
    model, _, revision = name.partition("@")

    unknown = UsageError(
        f"There is no tokenizer at {name}, and the Hugging Face Hub has no such model or revision with one. "
        "Check the path or name. A gated model needs HF_TOKEN, and one that is not cached needs HF_HUB_OFFLINE unset."
    )

    def fetch(file: str, revision: str | None) -> Path | None:
        try:
            return Path(hub.hf_hub_download(model, file, revision=revision))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except hub.errors.LocalEntryNotFoundError as error:
            known_missing = hub.try_to_load_from_cache(model, file, revision=revision) is not None
            if known_missing or hub.constants.HF_HUB_OFFLINE or _status(error.__cause__) == 404:  # as mirrors say it
                return None
            raise

    try:
        found = next(filter(None, (fetch(file, revision or None) for file in candidates)), None)
        if found:
            for companion in companions:
                fetch(companion, found.parent.name)
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        cause = error.__cause__ if isinstance(error, hub.errors.LocalEntryNotFoundError) else error
        if _status(cause) in (401, 403, 404) or isinstance(cause, ValueError):
            raise unknown from None
        raise TryAgainError(
            f"There is no file {name}, and the Hugging Face Hub cannot be reached ({type(cause).__name__}). "
            "Check the path, or try again."
        ) from None
    if found is None:
        raise unknown
    return found


def _status(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
