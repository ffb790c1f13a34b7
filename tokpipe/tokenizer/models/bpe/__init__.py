"""Byte-level BPE. Outside tokenizer/, only its trainer uses it, through the names that are exported here."""

from tokpipe.tokenizer.alphabet import BYTE_ORDER, CHARACTERS, to_characters
from tokpipe.tokenizer.formats.tokenizer_json import added_token_json
from tokpipe.tokenizer.models.bpe.merge_list import as_pairs
from tokpipe.tokenizer.models.bpe.model import ByteLevelBpe, bpe_of, why_not_bpe
from tokpipe.tokenizer.models.bpe.writing import new_tokenizer_json

__all__ = [
    "BYTE_ORDER",
    "CHARACTERS",
    "ByteLevelBpe",
    "added_token_json",
    "as_pairs",
    "bpe_of",
    "new_tokenizer_json",
    "to_characters",
    "why_not_bpe",
]
