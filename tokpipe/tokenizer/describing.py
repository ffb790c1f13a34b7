"""Making a tokenizer's files describe some documents, so that transformers starts and ends texts as those do."""

import hashlib
import json
import re
from typing import Any, NamedTuple

from tokpipe.errors import InputError
from tokpipe.storage.locations import Location
from tokpipe.tokenizer.configuration import (
    LISTED_TOKENS,
    OWN_KEY,
    Configuration,
    listed_tokens,
    read_configuration,
    token_text,
)
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.file_names import CONFIG_FILE, MAIN_FILES, SENTENCEPIECE_FILE, TOKENIZER_JSON
from tokpipe.tokenizer.formats import sentencepiece_file
from tokpipe.tokenizer.formats.post_processor import Frame, PostProcessor, Token
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.loading import has_token, lacks_prefix_space
from tokpipe.tokenizer.vocabulary import Vocabulary

Files = dict[str, bytes]  # by name

# These name code or files that are not saved. Under its own class name, transformers would also put that class's
# split rule in place of the file's.
_DROPPED_KEY = re.compile(r"tokenizer_class|auto_map|name_or_path|\w+_files?")
_FIRST_KEYS = {"tokenizer_class", "clean_up_tokenization_spaces", "eos_token", "bos_token", "add_bos_token"}
# For a role that the configuration gives no token, as where the tokenizer's class would have done that.
_USUAL_NAMES = {
    "pad_token": re.compile(r"<\|?pad(ding)?\|?>|\[pad\]", re.IGNORECASE),
    "unk_token": re.compile(r"<\|?unk\|?>|\[unk\]", re.IGNORECASE),
    "mask_token": re.compile(r"<mask>|\[MASK\]"),
    "cls_token": re.compile(r"\[CLS\]"),
    "sep_token": re.compile(r"\[SEP\]"),
}


class Marks(NamedTuple):
    """The ids that documents start and end with."""

    bos_id: int | None
    eos_id: int | None

    @property
    def tokens(self) -> int:
        """How many tokens they add to a document."""
        return sum(mark is not None for mark in self)


NO_MARKS = Marks(None, None)


def described(definition: Definition, files: Files, marks: Marks | None, chat_template: Any = None) -> Files:
    """Return a tokenizer's files with a configuration, which comes first. Without `marks`, its own are kept.

    `files` hold the tokenizer itself: as it was given, as a tokenizer.json that was made from that, or both.
    A `chat_template` takes the place of its own.
    """
    vocabulary = definition.vocabulary
    own = Marks(vocabulary.bos_id, vocabulary.eos_id)
    bos, eos = (_token(vocabulary, files, token_id) for token_id in marks or own)
    configuration = _published(definition, for_transformers=TOKENIZER_JSON in files)
    _name_roles(configuration, vocabulary, bos, eos)
    if chat_template:
        configuration["chat_template"] = chat_template

    note: dict[str, Any] = {}
    if TOKENIZER_JSON in files:
        content, note = _framed_json(files, bos, eos, keeps_end=marks is None)
        files = files | {TOKENIZER_JSON: content}
    elif marks and not eos and configuration.get("add_eos_token"):
        configuration["add_eos_token"] = False
    if texts := _texts_by_name(vocabulary, bos, eos):
        note["texts"] = texts
    if note:
        configuration[OWN_KEY] = note
    return {CONFIG_FILE: json.dumps(configuration, indent=2).encode() + b"\n", **files}


def pad_token_of(definition: Definition) -> str | None:
    """Return the pad token that a saved copy of a tokenizer has."""
    return token_text(definition.configuration.get("pad_token")) or _by_usual_name(definition.vocabulary, "pad_token")


def has_bare_configuration(folder: Location) -> bool:
    """Return whether a saved tokenizer's configuration has no more than the first release wrote."""
    stored = _stored_configuration(folder)
    return bool(stored) and stored.keys() <= _FIRST_KEYS


def has_marks_of(folder: Location, files: Files) -> bool:
    """Return whether a saved copy of a tokenizer has the BOS and the EOS that these files of it have."""
    stored = _stored_configuration(folder)
    wanted = json.loads(files[CONFIG_FILE])
    path = folder / TOKENIZER_JSON
    if TOKENIZER_JSON in files and path.is_file():
        adds_the_same = PostProcessor(path.read_bytes()).frame == PostProcessor(files[TOKENIZER_JSON]).frame
    else:
        adds_the_same = bool(stored.get("add_bos_token")) == bool(wanted.get("add_bos_token"))
    return adds_the_same and token_text(stored.get("eos_token")) == token_text(wanted.get("eos_token"))


def _stored_configuration(folder: Location) -> Configuration:
    try:
        return read_configuration(folder)
    except InputError:  # a damaged one is written anew
        return {}


def _published(definition: Definition, for_transformers: bool) -> Configuration:
    """Return the configuration that came with a tokenizer, as far as it holds for the saved files."""
    configuration: Configuration = {}
    if for_transformers:
        configuration["tokenizer_class"] = "PreTrainedTokenizerFast"
        configuration["clean_up_tokenization_spaces"] = False
    configuration |= {key: value for key, value in definition.configuration.items() if not _DROPPED_KEY.fullmatch(key)}
    # Where a file was used without these two, the ids were made without them.
    if listed := listed_tokens(configuration):
        configuration[LISTED_TOKENS] = {
            token_id: token for token_id, token in listed.items() if has_token(definition, token_text(token) or "")
        }
    if configuration.get("add_prefix_space") and lacks_prefix_space(definition):
        configuration["add_prefix_space"] = False
    return configuration


def _name_roles(configuration: Configuration, vocabulary: Vocabulary, bos: Token | None, eos: Token | None) -> None:
    """Enter the EOS, the BOS and the other tokens with a role. One that documents lack stays, for the chat template."""
    for key, token, own in (("eos_token", eos, vocabulary.eos), ("bos_token", bos, vocabulary.bos)):
        configured = token_text(configuration.get(key))
        if token and token.name != configured:
            configuration[key] = token.name
        elif own and not configured:
            configuration[key] = own
    if bos or configuration.get("bos_token"):
        configuration["add_bos_token"] = bos is not None
    for key in _USUAL_NAMES:
        if not configuration.get(key) and (name := _by_usual_name(vocabulary, key)):
            configuration[key] = name


def _by_usual_name(vocabulary: Vocabulary, key: str) -> str | None:
    return next(filter(_USUAL_NAMES[key].fullmatch, vocabulary.special), None)


def _framed_json(files: Files, bos: Token | None, eos: Token | None, keeps_end: bool) -> tuple[bytes, dict[str, Any]]:
    """Return a tokenizer.json that adds the BOS, and a note of the way back to what was given.

    transformers ignores `add_bos_token` where there is a tokenizer.json, so its post-processor must do that. It adds
    the EOS only if it ended texts with some token before, since a prompt is to go on.
    """
    content = files[TOKENIZER_JSON]
    post_processor = PostProcessor(content)
    end = post_processor.frame.end
    frame = Frame(start=bos, end=eos if end and not keeps_end else end)
    edit = None if frame == post_processor.frame else post_processor.edit_for(frame)
    framed = edit.applied_to(content) if edit else content

    source = next((name for name in MAIN_FILES if name in files and name != TOKENIZER_JSON), None)
    way_back: dict[str, Any]
    if source:
        way_back = {"converted_from": source}
    elif edit:
        way_back = {"undo": edit.inverse(content)._asdict()}
    else:
        return content, {}
    return framed, way_back | {"sha256": hashlib.sha256(framed).hexdigest()}


def _token(vocabulary: Vocabulary, files: Files, token_id: int | None) -> Token | None:
    """Return a token under the name that the files have for it, which for an ordinary one need not be its text."""
    if token_id is None:
        return None
    if special := vocabulary.special_name(token_id):
        return Token(special, token_id)
    if TOKENIZER_JSON in files:
        return Token(TokenizerJson.from_document(json.loads(files[TOKENIZER_JSON])).names[token_id], token_id)
    if SENTENCEPIECE_FILE in files:
        return Token(sentencepiece_file.parse(files[SENTENCEPIECE_FILE]).pieces[token_id], token_id)
    return Token(vocabulary.text_of(token_id), token_id)


def _texts_by_name(vocabulary: Vocabulary, *tokens: Token | None) -> dict[str, str]:
    """Return the text of each token whose name is another."""
    texts = {token.name: vocabulary.text_of(token.id) for token in tokens if token}
    return {name: text for name, text in texts.items() if name != text}
