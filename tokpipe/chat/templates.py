"""Choosing a run's chat template, and all else that decides what it writes."""

import json
import re
from typing import Any

from tokpipe.chat.stored import DEFAULT, TOOL_USE, Templates
from tokpipe.errors import InputError, UsageError
from tokpipe.settings.examples import NO_TEMPLATE, Examples
from tokpipe.storage.locations import location
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.configuration import token_text
from tokpipe.tokenizer.reading import read_file

LARGEST_TEMPLATE = 1_000_000  # characters
_KEY = "chat_template"
_LINE_END = re.compile(r"\r\n?")


def choose_templates(settings: Examples, tokenizer: Tokenizer) -> Templates:
    if settings.chat_template == NO_TEMPLATE:
        return Templates({}, {})
    if settings.chat_template:
        sources = _by_name(_read_template(settings.chat_template), settings.chat_template)
    else:
        sources = _by_name(engine_of(tokenizer).definition.configuration.get(_KEY), tokenizer.name)
    if not sources and (settings.chat or settings.chat_template):
        if settings.chat_template:
            raise UsageError(f"{settings.chat_template} holds no chat template. Name a Jinja file.")
        raise UsageError(
            f"{tokenizer.name} has no chat template. Give -t the folder of an instruct model, with its "
            "tokenizer_config.json, or give --chat-template FILE."
        )
    all_sources = "".join(sources.values())
    variables = {name: text for name, text in _named_tokens(tokenizer).items() if name in all_sources}
    return Templates(sources, variables)


def _read_template(path: str) -> Any:
    """Return a file's text, or from a tokenizer's configuration its templates."""
    file = location(path)
    if not file.is_file():
        raise UsageError(f"The chat template {path} is no file. Check the path.")
    try:
        text = read_file(file).decode()
        return json.loads(text).get(_KEY) if file.name.lower().endswith(".json") else text
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it so.") from None
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a JSON object. Mend it, or name a Jinja file.") from None


def _by_name(configured: Any, origin: str) -> dict[str, str]:
    """Return the templates that may be used, with their line ends as Jinja reads them."""
    if not configured:
        return {}
    if isinstance(configured, list):
        configured = {one.get("name"): one.get("template") for one in configured if isinstance(one, dict)}
    named = configured if isinstance(configured, dict) else {DEFAULT: configured}
    sources = {name: named[name] for name in (DEFAULT, TOOL_USE) if isinstance(named.get(name), str)}
    if DEFAULT not in sources:
        raise UsageError(f"None of the chat templates of {origin} is the default. Give one with --chat-template FILE.")
    if max(map(len, sources.values())) > LARGEST_TEMPLATE:
        raise UsageError(f"The chat template of {origin} is past the limit of {LARGEST_TEMPLATE:,} characters.")
    return {name: _LINE_END.sub("\n", source) for name, source in sources.items()}


def _named_tokens(tokenizer: Tokenizer) -> dict[str, str]:
    engine = engine_of(tokenizer)
    configuration = engine.definition.configuration
    extra = configuration.get("extra_special_tokens")
    named = {"bos_token": engine.vocabulary.bos, "eos_token": engine.vocabulary.eos}
    named |= {name: value for name, value in configuration.items() if name.endswith("_token")}
    named |= extra if isinstance(extra, dict) else {}
    texts = {name: token_text(value) for name, value in sorted(named.items())}
    return {name: text for name, text in texts.items() if text}
