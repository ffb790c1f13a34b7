"""Tokenizers by their name on the Hugging Face Hub."""

import os
from collections.abc import Iterable
from pathlib import Path

from tokpipe.errors import TryAgainError, UsageError
from tokpipe.runtime.extras import require


def download(name: str, candidates: Iterable[str], companions: Iterable[str]) -> Path:
    """The first of the candidates that the model has, with its companions beside it, all of one commit."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    hub = require("huggingface_hub", "hub", f"There is no file {name}, and looking it up as a model name")
    model, _, revision = name.partition("@")

    def fetch(file: str, revision: str | None) -> Path | None:
        try:
            return Path(hub.hf_hub_download(model, file, revision=revision))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except hub.errors.LocalEntryNotFoundError:
            cached = hub.try_to_load_from_cache(model, file, revision=revision)
            if cached is None or isinstance(cached, str):
                raise
            return None  # out of reach, but known not to exist

    try:
        found = next(filter(None, (fetch(file, revision or None) for file in candidates)), None)
        if found:
            for companion in companions:
                fetch(companion, found.parent.name)
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        cause = error.__cause__ if isinstance(error, hub.errors.LocalEntryNotFoundError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(cause, ValueError) or hub.constants.HF_HUB_OFFLINE:
            raise UsageError(
                f"There is no tokenizer at {name}, and the Hugging Face Hub has no such model or revision for you "
                f"({status or 'offline or invalid'}). Check the path or name; a gated model needs HF_TOKEN."
            ) from None
        raise TryAgainError(
            f"There is no file {name}, and the Hugging Face Hub cannot be reached ({type(cause).__name__}). "
            "Check the path, or try again."
        ) from None
    if found is None:
        raise UsageError(
            f"The model {name} has no tokenizer file that tokpipe reads. Give its {next(iter(candidates))}."
        )
    return found
