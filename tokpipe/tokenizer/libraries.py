"""Tokenizers that run on their own libraries, and calling those as if they were kernels."""

import contextlib
import functools
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.errors import TextRefusedError, TokpipeError
from tokpipe.extras import require
from tokpipe.tokenizer.errors import RefusedByLibraryError, RefusedByTiktokenError
from tokpipe.tokenizer.model import Library

_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")


def _is_failure(error: BaseException) -> bool:
    """A panic in Rust is no Exception."""
    is_theirs = isinstance(error, Exception) and not isinstance(error, TokpipeError | MemoryError)
    return is_theirs or type(error).__name__ == "PanicException"


@contextlib.contextmanager
def loading(library: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if _is_failure(error):
            kind = RefusedByTiktokenError if library.startswith("tiktoken") else RefusedByLibraryError
            raise kind(f"is refused by {library} ({error})") from None
        raise


def encode_with(
    library: Library, texts: pa.Array, allow_special: bool, ends: tuple[list[int], list[int]], dtype: Any
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """`ends` are the ids to put before and after each text's."""
    found = [np.zeros(0, dtype)]
    try:
        for text in texts.view(pa.large_binary()).to_pylist():
            ids = library.encode(_SURROGATE.sub(b"\xff", text).decode(errors="replace"), allow_special)
            found.append(np.array([*ends[0], *ids, *ends[1]], dtype))
    except BaseException as error:
        if not _is_failure(error):
            raise
        refusal = TextRefusedError(f"{library.name} cannot encode the text ({error}). Mend it, or the tokenizer.")
        refusal.row = len(found) - 1
        raise refusal from None
    return np.concatenate(found), np.cumsum([len(ids) for ids in found])


class HuggingFace:
    """tokenizers 0.23 or 1.0, without truncation, padding or a template."""

    def __init__(self, content: bytes, never_in_text: set[int]) -> None:
        self._module = require("tokenizers", "tokenizers", "This tokenizer")
        self.name = f"tokenizers {self._module.__version__}"
        self._is_rewrite = hasattr(self._module.Tokenizer, "compile")
        self._content, self._never_in_text, self._process = content, never_in_text, os.getpid()
        with loading(self.name):
            self._plain = self._load(json.loads(content), allow_special=False)

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        ids = self._ids(self._allowing if allow_special else self._plain, text, allow_special)
        if not allow_special and not self._never_in_text.isdisjoint(ids):
            return self._ids(self._disarmed, text, allow_special)
        return ids

    def decode(self, ids: list[int]) -> str:
        return str(self._plain.decode(ids, skip_special_tokens=False))

    def _load(self, document: dict[str, Any], allow_special: bool) -> Any:
        bare = document | dict.fromkeys(("truncation", "padding", "post_processor"))
        tokenizer = self._module.Tokenizer.from_str(json.dumps(bare))
        if self._is_rewrite:
            return tokenizer.compile()
        tokenizer.encode_special_tokens = not allow_special
        return tokenizer

    def _ids(self, tokenizer: Any, text: str, allow_special: bool) -> Sequence[int]:
        if self._is_rewrite and self._process != os.getpid():  # a worker has one core, and no threads of its parent's
            self._module.set_max_threads(1)
            self._process = os.getpid()
        options = {"encode_special_tokens": not allow_special} if self._is_rewrite else {}
        return list(tokenizer.encode(text, add_special_tokens=False, **options).ids)

    @functools.cached_property
    def _allowing(self) -> Any:
        return self._load(json.loads(self._content), allow_special=True)

    @functools.cached_property
    def _disarmed(self) -> Any:
        """A model such as T5's finds `</s>` in its own vocabulary. Here no text spells a special token."""
        document = json.loads(self._content)
        model, added = document["model"], document["added_tokens"]
        specials = (
            token["content"] for token in added if self._plain.token_to_id(token["content"]) in self._never_in_text
        )
        names = {name: f"\U0010fffd{k}\U0010fffd" for k, name in enumerate(specials)}
        for token in added:
            token["content"] = names.get(token["content"], token["content"])
        if isinstance(model["vocab"], list):
            model["vocab"] = [[names.get(piece, piece), score] for piece, score in model["vocab"]]
        else:
            model["vocab"] = {names.get(piece, piece): number for piece, number in model["vocab"].items()}
        return self._load(document, allow_special=False)


class Tiktoken:
    def __init__(self, pattern: str, ranks: dict[bytes, int], special: dict[str, int]) -> None:
        module = require("tiktoken", "tiktoken", "A rank file with a pattern of its own")
        self.name = f"tiktoken {module.__version__}"
        with loading(self.name):
            self._encoding = module.Encoding("ranks", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        allowed = "all" if allow_special else set()
        return list(self._encoding.encode(text, allowed_special=allowed, disallowed_special=()))

    def decode(self, ids: list[int]) -> str:
        return str(self._encoding.decode(ids))


class SentencePiece:
    def __init__(self, content: bytes) -> None:
        module = require("sentencepiece", "sentencepiece", "A SentencePiece model")
        self.name = f"sentencepiece {module.__version__}"
        with loading(self.name):
            self.processor = module.SentencePieceProcessor(model_proto=content)
            self.pieces: list[str] = self.processor.id_to_piece(list(range(self.processor.get_piece_size())))
        self.special = {piece: k for k, piece in enumerate(self.pieces) if self.processor.is_control(k)}
        longest_first = sorted(self.special, key=len, reverse=True)
        self._any_special = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        ids: list[int] = []
        for k, part in enumerate(self._any_special.split(text) if allow_special else [text]):
            ids += [self.special[part]] if k % 2 else self.processor.encode(part)
        return ids

    def decode(self, ids: list[int]) -> str:
        """With special tokens spelled out, which the library would leave out."""
        runs = itertools.groupby(ids, set(self.special.values()).__contains__)
        return "".join(
            "".join(self.pieces[k] for k in run) if special else self.processor.decode(list(run))
            for special, run in runs
        )
