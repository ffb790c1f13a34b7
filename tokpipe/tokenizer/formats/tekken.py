"""Mistral's tekken.json: ranks in JSON, whose ids come after those that are reserved for special tokens."""

import hashlib
from typing import Any

from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import TEKKEN_FILE
from tokpipe.tokenizer.formats.ranks import RankedTokens, decode_base64, define_ranked

_BOS = "<s>"
# The special tokens of a file that lists none.
_DEFAULT_SPECIAL = [
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
]


def read(content: bytes, document: dict[str, Any]) -> Definition:
    """Define a tokenizer from a tekken file, given both as it is stored and parsed."""
    config = document["config"]
    reserved = config["default_num_special_tokens"]
    size = config["default_vocab_size"]
    entries = document["vocab"][: size - reserved]  # the file lists more than the model uses
    sizes_are_valid = 0 <= reserved < size < LARGEST_VOCABULARY
    if not sizes_are_valid or [entry["rank"] for entry in entries] != list(range(size - reserved)):
        raise BadTokenizerError("does not list the tokens that its config counts, in order of rank")
    special = _special_tokens(document, reserved)
    tokens = [decode_base64(entry["token_bytes"]) for entry in entries]
    return define_ranked(
        RankedTokens(tokens, list(range(reserved, size))),
        files={TEKKEN_FILE: content},
        fingerprint=hashlib.sha256(content).hexdigest(),
        pattern=config["pattern"],
        special=special,
        bos=_BOS if _BOS in special else None,
    )


def _special_tokens(document: dict[str, Any], reserved: int) -> dict[str, int]:
    """Return a special token for each reserved id. One without a name gets the name that Mistral's library gives it."""
    listed = {token["rank"]: token["token_str"] for token in document.get("special_tokens") or []}
    names = listed or dict(enumerate(_DEFAULT_SPECIAL))
    return {names.get(token_id, f"<SPECIAL_{token_id}>"): token_id for token_id in range(reserved)}
