"""Reading a tokenizer's files, and the configuration that transformers keeps beside them."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

from tokpipe.errors import InputError
from tokpipe.log import some
from tokpipe.settings.sizes import GB, format_size
from tokpipe.storage.compression import DamagedError, inflate
from tokpipe.storage.locations import Location
from tokpipe.text.decoding import file_as_utf8
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.file_names import CONFIG_FILES, MAIN_FILES, SIDECAR_SUFFIX
from tokpipe.tokenizer.formats.detection import read_any_format
from tokpipe.tokenizer.locating import without_compression_suffix
from tokpipe.tokenizer.vocabulary import known_eos

LARGEST_FILE = GB


class Stored(NamedTuple):
    """All that it takes to make a tokenizer again, in another process.

    A pickled Tokenizer holds one, so the class keeps its module and the order of its fields.
    """

    content: bytes
    sidecar: bytes | None = None
    split: str | None = None
    # The rest is from the configuration.
    eos: str | None = None
    bos: str | None = None
    added: tuple[str, ...] = ()  # tokens that transformers would add
    prefix_space: bool = False


def read_stored(file: Location, split: str | None) -> Stored:
    """Read a tokenizer's file, and the files beside it that belong to it."""
    uncompressed = without_compression_suffix(file)
    if uncompressed.name in MAIN_FILES:
        configs = [_read_config(file.with_name(name)) for name in CONFIG_FILES]
    else:  # the folder's configuration is another tokenizer's
        configs = [{} for _ in CONFIG_FILES]
    main_config, _, added_tokens = configs
    adds_bos = any(config.get("add_bos_token") for config in configs)
    sidecar = uncompressed.with_name(uncompressed.name + SIDECAR_SUFFIX)
    return Stored(
        content=_read_file(file),
        sidecar=_read_file(sidecar) if sidecar.is_file() else None,
        split=split,
        eos=_configured_token(configs, "eos_token"),
        bos=_configured_token(configs, "bos_token") if adds_bos else None,
        added=(*_listed_tokens(main_config), *added_tokens),
        prefix_space=main_config.get("add_prefix_space") is True,
    )


def define(stored: Stored) -> Definition:
    """Parse a tokenizer's file. An EOS or BOS in the configuration takes the place of the file's own."""
    definition = read_any_format(stored.content, stored.sidecar, stored.split)
    own = definition.vocabulary
    vocabulary = replace(own, eos=stored.eos or own.eos or known_eos(own.special), bos=stored.bos or own.bos)
    return replace(definition, vocabulary=vocabulary, given_split=stored.split)


def only_in_configuration(stored: Stored, definition: Definition) -> str:
    """Describe what the configuration has, transformers would apply, and the file lacks. Empty if there is nothing."""
    vocabulary = definition.vocabulary
    missing = [
        repr(token)
        for token in stored.added
        if vocabulary.id_of(token.replace("▁", " ")) is None and vocabulary.id_of(token) is None
    ]
    if missing:
        return f"added tokens ({some(missing, 3)})"
    if stored.prefix_space and definition.stages and not definition.stages.pre_tokenizer.prefix_space:
        return "add_prefix_space"
    return ""


def _read_file(file: Location) -> bytes:
    """Return a file's content, decompressed, and as UTF-8 if it is text."""
    content = bytearray()
    try:
        with file.open("rb") as stream:
            for data in inflate(stream.read, file.name):
                content += data
                if len(content) > LARGEST_FILE:
                    raise DamagedError(f"is larger than a tokenizer may be ({format_size(LARGEST_FILE)})", remedy=False)
    except DamagedError as error:
        raise InputError(f"{file} {error}") from None
    return file_as_utf8(bytes(content))


def _read_config(path: Location) -> dict[str, Any]:
    refusal = f"{path} is not a JSON object. Mend or remove it."
    try:
        config = json.loads(_read_file(path)) if path.is_file() else {}
    except ValueError:
        raise InputError(refusal) from None
    if not isinstance(config, dict):
        raise InputError(refusal)
    return config


def _configured_token(configs: list[dict[str, Any]], key: str) -> str | None:
    """Return the token that the first configuration to have one gives under `key`."""
    for config in configs:
        if token := _token_text(config.get(key)):
            return token
    return None


def _listed_tokens(config: dict[str, Any]) -> list[str]:
    """Return the added tokens that a tokenizer_config.json lists."""
    by_id = config.get("added_tokens_decoder")
    if not isinstance(by_id, dict):
        return []
    texts = map(_token_text, by_id.values())
    return [text for text in texts if text]


def _token_text(token: Any) -> str | None:
    """Return the text of a token, which transformers writes as a string or as an object."""
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) else None
