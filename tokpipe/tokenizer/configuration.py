"""The configuration that transformers keeps beside a tokenizer. It may be spread over several files."""

import io
import json
from typing import Any, NamedTuple

from tokpipe.errors import InputError
from tokpipe.storage.locations import Location
from tokpipe.tokenizer.file_names import (
    ADDED_TOKENS_FILE,
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATES_FOLDER,
    CONFIG_FILE,
    SPECIAL_TOKENS_FILE,
)
from tokpipe.tokenizer.reading import read_file

Configuration = dict[str, Any]  # as one tokenizer_config.json would hold it

LISTED_TOKENS = "added_tokens_decoder"  # the key of the added tokens, by id
OWN_KEY = "tokpipe"  # under which tokpipe notes how to get back to the tokenizer that it was given


class Folder(NamedTuple):
    """A tokenizer's folder, whose files may all be compressed in one way."""

    path: Location
    suffix: str = ""  # such as `.zst`

    def file(self, name: str) -> Location:
        """Return where a file is, or would be. A plain one comes before a compressed one."""
        plain = self.path / name
        compressed = self.path / (name + self.suffix)
        return compressed if self.suffix and not plain.is_file() and compressed.is_file() else plain


def read_configuration(path: Location, suffix: str = "") -> Configuration:
    """Return a folder's tokenizer_config.json, with the special tokens and chat templates of the files beside it."""
    folder = Folder(path, suffix)
    configuration = read_object(folder.file(CONFIG_FILE))
    for key, value in read_object(folder.file(SPECIAL_TOKENS_FILE)).items():
        if not configuration.get(key):
            configuration[key] = _as_texts(value)
    if templates := _read_chat_templates(folder):
        configuration["chat_template"] = templates
    return configuration


def read_added_tokens(folder: Folder, configuration: Configuration) -> tuple[str, ...]:
    """Return the tokens that a folder's configuration has transformers add, each once."""
    listed = filter(None, map(token_text, listed_tokens(configuration).values()))
    return tuple(dict.fromkeys([*read_object(folder.file(ADDED_TOKENS_FILE)), *listed]))


def listed_tokens(configuration: Configuration) -> dict[str, Any]:
    """Return the added tokens that a configuration lists, by their ids as text."""
    by_id = configuration.get(LISTED_TOKENS)
    return by_id if isinstance(by_id, dict) else {}


def listed_names(configuration: Configuration) -> dict[int, str]:
    """Return the text of each added token that a configuration lists, by id."""
    names = {token_id: token_text(token) for token_id, token in listed_tokens(configuration).items()}
    return {int(token_id): name for token_id, name in names.items() if name and token_id.isdecimal()}


def token_text(token: Any) -> str | None:
    """Return the text of a token, which transformers writes as a string or as an object."""
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) and text else None


def _as_texts(value: Any) -> Any:
    """Return a token of special_tokens_map.json, or a list of them, as text. Its objects are valid only there."""
    if isinstance(value, list):
        return [_as_texts(item) for item in value]
    return token_text(value) or value


def _read_chat_templates(folder: Folder) -> str | list[dict[str, str]]:
    """Return the templates that have files of their own, in the form that tokenizer_config.json has for them."""
    others: list[Location] = list((folder.path / CHAT_TEMPLATES_FOLDER).glob("*.jinja"))
    paths = {path.stem: path for path in sorted(others, key=str)}
    if folder.file(CHAT_TEMPLATE_FILE).is_file():
        paths = {"default": folder.file(CHAT_TEMPLATE_FILE)} | paths
    templates = {name: _read_text(path) for name, path in paths.items()}
    if list(templates) == ["default"]:
        return templates["default"]
    return [{"name": name, "template": template} for name, template in templates.items()]


def _read_text(path: Location) -> str:
    try:
        return io.TextIOWrapper(
            io.BytesIO(read_file(path)), "utf-8"
        ).read()  # with line ends as transformers reads them
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it so, or remove it.") from None


def read_object(path: Location) -> dict[str, Any]:
    """Return the object in a JSON file, or an empty one if there is no such file."""
    refusal = f"{path} is not a JSON object. Mend or remove it."
    try:
        content = json.loads(read_file(path)) if path.is_file() else {}
    except (ValueError, RecursionError):
        raise InputError(refusal) from None
    if not isinstance(content, dict):
        raise InputError(refusal)
    return content
