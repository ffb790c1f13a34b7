"""Running a tokenizer.json on Hugging Face's tokenizers, version 0.23 or 1.0."""

import functools
import json
import os
from collections.abc import Sequence
from typing import Any

from tokpipe.extras import require
from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.tokenizer.libraries.base import Library, loading_with

_PRIVATE_CHARACTER = "\U0010fffd"
_UNKNOWN_NAME = 2 * _PRIVATE_CHARACTER


class HuggingFace(Library):
    """A tokenizer.json without its truncation, padding and template.

    `never_in_text` are the ids of special tokens that a text may give only if special tokens are allowed.
    """

    def __init__(self, content: bytes, never_in_text: set[int]) -> None:
        self._module = require("tokenizers", "tokenizers", "This tokenizer")
        self.name = f"tokenizers {self._module.__version__}"
        self._is_version_1 = hasattr(self._module.Tokenizer, "compile")
        self._content = content
        self._never_in_text = never_in_text
        self._process_id = os.getpid()
        with loading_with(self.name):
            document = json.loads(content)
            self._plain = self._load(document, allow_special=False)
        self._may_drop = _may_drop_characters(document)
        self._counting_lost: dict[bool, Any] = {}  # by `allow_special`

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        return list(self._encoding(text, allow_special).ids)

    def encode_with_offsets(self, text: str, allow_special: bool) -> tuple[list[int], list[tuple[int, int]]] | None:
        if self._is_version_1:
            return None
        encoding = self._encoding(text, allow_special)
        return list(encoding.ids), list(encoding.offsets)

    def count_lost(self, text: str, allow_special: bool) -> int:
        """Encode the text again, with an unknown token in the model."""
        if not self._may_drop:
            return 0
        if allow_special not in self._counting_lost:
            document = json.loads(self._content)
            document["model"]["vocab"][_UNKNOWN_NAME] = LARGEST_VOCABULARY
            document["model"] |= {"unk_token": _UNKNOWN_NAME, "fuse_unk": False}
            self._counting_lost[allow_special] = self._load(document, allow_special)
        ids = self._encode_with(self._counting_lost[allow_special], text, allow_special).ids
        return list(ids).count(LARGEST_VOCABULARY)

    def _encoding(self, text: str, allow_special: bool) -> Any:
        if allow_special:
            return self._encode_with(self._allowing_special, text, allow_special)
        encoding = self._encode_with(self._plain, text, allow_special)
        if self._never_in_text.isdisjoint(encoding.ids):
            return encoding
        return self._encode_with(self._with_special_renamed, text, allow_special)

    def decode(self, ids: list[int]) -> str:
        return str(self._plain.decode(ids, skip_special_tokens=False))

    def _load(self, document: dict[str, Any], allow_special: bool) -> Any:
        bare = document | {"truncation": None, "padding": None, "post_processor": None}
        tokenizer = self._module.Tokenizer.from_str(json.dumps(bare))
        if self._is_version_1:
            return tokenizer.compile()
        tokenizer.encode_special_tokens = not allow_special  # the library's name for encoding them as plain text
        return tokenizer

    def _encode_with(self, tokenizer: Any, text: str, allow_special: bool) -> Any:
        if not self._is_version_1:
            return tokenizer.encode(text, add_special_tokens=False)
        if self._process_id != os.getpid():  # a forked worker has one core, and none of its parent's threads
            self._module.set_max_threads(1)
            self._process_id = os.getpid()
        return tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=not allow_special)

    @functools.cached_property
    def _allowing_special(self) -> Any:
        return self._load(json.loads(self._content), allow_special=True)

    @functools.cached_property
    def _with_special_renamed(self) -> Any:
        """The tokenizer with its special tokens under names that no text spells.

        Turning added tokens off is not enough for a model such as T5's, which finds `</s>` in its own vocabulary.
        """
        document = json.loads(self._content)
        new_names: dict[str, str] = {}
        for token in document["added_tokens"]:
            name = token["content"]
            if self._plain.token_to_id(name) in self._never_in_text:
                new_names[name] = f"{_PRIVATE_CHARACTER}{len(new_names)}{_PRIVATE_CHARACTER}"
                token["content"] = new_names[name]
        model = document["model"]
        if isinstance(model["vocab"], list):
            model["vocab"] = [[new_names.get(name, name), score] for name, score in model["vocab"]]
        else:
            model["vocab"] = {new_names.get(name, name): entry_id for name, entry_id in model["vocab"].items()}
        return self._load(document, allow_special=False)


def _may_drop_characters(document: dict[str, Any]) -> bool:
    """Return whether a tokenizer is BPE over characters with no unknown token."""
    model = document["model"]
    is_byte_level = '"ByteLevel"' in json.dumps([document.get("normalizer"), document.get("pre_tokenizer")])
    return "merges" in model and model.get("unk_token") is None and not is_byte_level
