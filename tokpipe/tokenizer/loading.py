"""Reading a tokenizer's files, and checking them against the configuration beside them."""

import hashlib
import re
from dataclasses import replace
from typing import Any, NamedTuple

from tokpipe.errors import InputError
from tokpipe.log import some
from tokpipe.storage.locations import Location
from tokpipe.tokenizer.bare_vocabulary import assemble
from tokpipe.tokenizer.configuration import (
    OWN_KEY,
    Configuration,
    Folder,
    listed_names,
    read_added_tokens,
    read_configuration,
    token_text,
)
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.file_names import (
    CONFIG_FILE,
    FAIRSEQ_FILE,
    KIMI_FILE,
    MAIN_FILES,
    SENTENCEPIECE_FILE,
    SIDECAR_SUFFIX,
    TEKKEN_FILE,
    TOKENIZER_JSON,
    VOCABULARY_FILES,
)
from tokpipe.tokenizer.formats.detection import read_any_format
from tokpipe.tokenizer.formats.post_processor import Edit
from tokpipe.tokenizer.formats.tekken_agreement import disagreement
from tokpipe.tokenizer.formats.vocabulary_files import is_whole_tokenizer
from tokpipe.tokenizer.locating import Located, without_compression_suffix
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.reading import read_file
from tokpipe.tokenizer.vocabulary import known_eos

# The classes of transformers that give a SentencePiece model's pieces other ids than the model has for them.
_RENUMBERING_CLASS = re.compile(
    "XLMRoberta|MBart|Nllb|M2M100|Camembert|Barthez|Bartpho|PLBart|XGLM|Pegasus|SeamlessM4T"
)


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
    configuration: Configuration | None = None  # all of it, to be saved with the tokenizer
    adds_no_bos: bool = False  # whatever the file says
    warnings: tuple[str, ...] = ()  # for whoever loads it; each completes a sentence that starts with the file's name


class _Given(NamedTuple):
    """A tokenizer's file as it was given to tokpipe, which may have saved it in another form."""

    file: Location
    content: bytes
    is_as_saved: bool


def read_stored(located: Located, split: str | None) -> Stored:
    """Read a tokenizer's file, and the files beside it that belong to it."""
    file = located.file
    name = without_compression_suffix(file).name
    folder = _folder_of(located)
    if name in MAIN_FILES:
        return _read_with_configuration(folder, file, split)
    alone = Stored(read_file(file), _read_sidecar(file), split)
    if name in VOCABULARY_FILES and not is_whole_tokenizer(alone.content):
        return _read_bare_vocabulary(folder, name, alone.content, split)
    if name == KIMI_FILE and not (split or alone.sidecar):  # with either, the user says what the file means
        return _read_with_configuration(folder, file, split)
    return alone  # the folder's configuration is another tokenizer's


def _read_with_configuration(folder: Folder, file: Location, split: str | None) -> Stored:
    name = without_compression_suffix(file).name
    configuration = read_configuration(*folder)
    note = configuration.pop(OWN_KEY, {})
    try:
        given = _as_given(file, note)
        eos = _configured_token(configuration, "eos_token", note)
        bos = _configured_token(configuration, "bos_token", note)
    except (TypeError, KeyError, AttributeError):
        raise InputError(f"The key {OWN_KEY!r} of {file.with_name(CONFIG_FILE)} is damaged. Remove it.") from None
    adds_bos = configuration.get("add_bos_token")
    # To transformers, the post-processor of a tokenizer.json counts for more than the configuration.
    file_decides = name == TOKENIZER_JSON and given.is_as_saved
    return Stored(
        content=given.content,
        sidecar=_read_sidecar(given.file),
        split=split,
        eos=eos,
        bos=bos if adds_bos else None,
        added=read_added_tokens(folder, configuration),
        prefix_space=configuration.get("add_prefix_space") is True,
        configuration=configuration,
        adds_no_bos=adds_bos is False and not file_decides,
    )


def _read_bare_vocabulary(folder: Folder, name: str, content: bytes, split: str | None) -> Stored:
    assembled = assemble(folder, name, content)
    configuration = read_configuration(*folder) | assembled.roles
    configuration.pop(OWN_KEY, None)
    eos = assembled.roles.get("eos_token")
    return Stored(assembled.content, split=split, eos=eos, configuration=configuration, warnings=assembled.warnings)


def _folder_of(located: Located) -> Folder:
    """Return a file's folder, in which the files that belong to it may be compressed as it is."""
    file = located.file
    name = without_compression_suffix(file).name
    # Datasets were made from such a file without the compressed configuration beside it, which may name another EOS.
    is_used_alone = located.is_named and name in MAIN_FILES
    return Folder(file.parent, "" if is_used_alone else file.name.removeprefix(name))


def _as_given(file: Location, note: dict[str, Any]) -> _Given:
    """Undo what saving did to a tokenizer.json, unless that has been changed since. So its fingerprint stays."""
    content = read_file(file)
    if "sha256" not in note or note["sha256"] != hashlib.sha256(content).hexdigest():
        return _Given(file, content, is_as_saved=True)
    if "undo" in note:
        return _Given(file, Edit(**note["undo"]).applied_to(content), is_as_saved=False)
    if note["converted_from"] in MAIN_FILES and (source := file.with_name(note["converted_from"])).is_file():
        return _Given(source, read_file(source), is_as_saved=False)
    return _Given(file, content, is_as_saved=True)


def _read_sidecar(file: Location) -> bytes | None:
    sidecar = file.with_name(without_compression_suffix(file).name + SIDECAR_SUFFIX)
    return read_file(sidecar) if sidecar.is_file() else None


def _configured_token(configuration: Configuration, key: str, note: dict[str, Any]) -> str | None:
    """Return the text of the token that has a role. The configuration has its name, which may be spelled otherwise."""
    name = token_text(configuration.get(key))
    return token_text(note.get("texts", {}).get(name, name))


def define(stored: Stored) -> Definition:
    """Parse a tokenizer's file. An EOS or BOS in the configuration takes the place of the file's own."""
    configuration = stored.configuration or {}
    definition = read_any_format(stored.content, stored.sidecar, stored.split, listed_names(configuration))
    own = definition.vocabulary
    vocabulary = replace(
        own,
        eos=stored.eos or own.eos or known_eos(own.special),
        bos=None if stored.adds_no_bos else stored.bos or own.bos,
    )
    return replace(definition, vocabulary=vocabulary, given_split=stored.split, configuration=configuration)


def only_in_configuration(stored: Stored, definition: Definition) -> str:
    """Describe what the configuration has, transformers would apply, and the file lacks. Empty if there is nothing."""
    missing = [repr(token) for token in stored.added if not has_token(definition, token)]
    if missing:
        return f"added tokens ({some(missing, 3)})"
    if stored.prefix_space and lacks_prefix_space(definition):
        return "add_prefix_space"
    return ""


def otherwise_in_tekken(located: Located, definition: Definition) -> str:
    """Describe what a tekken.json has otherwise than the tokenizer.json beside it. Empty if there is nothing."""
    if without_compression_suffix(located.file).name != TOKENIZER_JSON or TOKENIZER_JSON not in definition.files:
        return ""
    file = _folder_of(located).file(TEKKEN_FILE)
    try:
        tekken = read_file(file) if file.is_file() else b""
    except InputError:  # it is not the file in use
        return ""
    return disagreement(tekken, definition.files[TOKENIZER_JSON], definition.vocabulary)


def has_token(definition: Definition, name: str) -> bool:
    """Return whether a tokenizer has a token. Searching the vocabulary is slow, and Gemma lists thousands."""
    if name in definition.added_names:
        return True
    vocabulary = definition.vocabulary
    return vocabulary.id_of(name.replace("▁", " ")) is not None or vocabulary.id_of(name) is not None


def lacks_prefix_space(definition: Definition) -> bool:
    """Return whether a tokenizer is byte-level, and puts no space before a text."""
    pre_tokenizer = definition.stages.pre_tokenizer if definition.stages else None
    return isinstance(pre_tokenizer, ByteLevel) and not pre_tokenizer.prefix_space


def is_renumbered(file: Location, definition: Definition) -> bool:
    """Return whether a file is a SentencePiece model whose language model has other ids for its pieces."""
    if SENTENCEPIECE_FILE not in definition.files:
        return False
    if without_compression_suffix(file).name == FAIRSEQ_FILE:
        return True
    return _RENUMBERING_CLASS.match(str(definition.configuration.get("tokenizer_class"))) is not None
