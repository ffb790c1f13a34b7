"""Mistral's tekken.json: ranks in JSON, whose ids come after those that are reserved for special tokens."""

import hashlib
from collections import Counter
from typing import Any

from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import TEKKEN_FILE
from tokpipe.tokenizer.formats.ranks import RankedTokens, decode_base64, define_ranked
from tokpipe.tokenizer.formats.shapes import Kinds, expect_object

_CONFIG: Kinds = {"pattern": str, "default_num_special_tokens": int, "default_vocab_size": int}
_ENTRY: Kinds = {"rank": int, "token_bytes": str}
_SPECIAL_TOKEN: Kinds = {"rank": int, "token_str": str}

_BOS = "<s>"
# The special tokens of a file that lists none.
_DEFAULT_SPECIAL = [
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
]


def read(content: bytes, document: dict[str, Any]) -> Definition:
    """Define a tokenizer from a tekken file, given both as it is stored and parsed."""
    expect_object(document, "", required={"config": dict, "vocab": list}, optional={"special_tokens": list})
    config = document["config"]
    expect_object(config, "config", required=_CONFIG)
    reserved = config["default_num_special_tokens"]
    size = config["default_vocab_size"]
    entries = document["vocab"][: size - reserved]  # the file lists more than the model uses
    sizes_are_valid = 0 <= reserved < size < LARGEST_VOCABULARY
    ranks, tokens = _read_entries(entries)
    if not sizes_are_valid or ranks != list(range(size - reserved)):
        raise BadTokenizerError("does not list the tokens that its config counts, in order of rank")
    if len(set(tokens)) < len(tokens):  # which Mistral's library refuses too
        commonest, _ = Counter(tokens).most_common(1)[0]
        raise BadTokenizerError(f"has the token {commonest!r} twice")
    special = _special_tokens(document, reserved)
    return define_ranked(
        RankedTokens(tokens, list(range(reserved, size))),
        files={TEKKEN_FILE: content},
        fingerprint=hashlib.sha256(content).hexdigest(),
        pattern=config["pattern"],
        special=special,
        bos=_BOS if _BOS in special else None,
    )


def _read_entries(entries: list[Any]) -> tuple[list[int], list[bytes]]:
    """Return the ranks and the tokens."""
    ranks = []
    tokens = []
    for number, entry in enumerate(entries):
        try:
            ranks.append(entry["rank"])
            tokens.append(decode_base64(entry["token_bytes"]))
        except (KeyError, TypeError, ValueError):
            expect_object(entry, f"vocab[{number}]", required=_ENTRY)
            raise BadTokenizerError(f"has a vocab[{number}].token_bytes that is not base64") from None
    return ranks, tokens


def _special_tokens(document: dict[str, Any], reserved: int) -> dict[str, int]:
    """Return a special token for each reserved id. One without a name gets the name that Mistral's library gives it."""
    for number, token in enumerate(document.get("special_tokens") or []):
        expect_object(token, f"special_tokens[{number}]", required=_SPECIAL_TOKEN)
    listed = {token["rank"]: token["token_str"] for token in document.get("special_tokens") or []}
    names = listed or dict(enumerate(_DEFAULT_SPECIAL))
    return {names.get(token_id, f"<SPECIAL_{token_id}>"): token_id for token_id in range(reserved)}
