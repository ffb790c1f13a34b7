"""Each kind of tokenizer file in its own library, set up as its publisher does. Nothing here uses tokpipe."""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import sentencepiece
import tiktoken
import tokenizers
import zstandard
from tiktoken_ext import openai_public

Encode = Callable[[list[str]], list[list[int]]]

_LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PATTERNS = {"llama3": _LLAMA3, "qwen": _LLAMA3.replace(r"\p{N}{1,3}", r"\p{N}")}


def read_ranks(content: bytes) -> dict[bytes, int]:
    """Parse a .tiktoken file."""
    ranks = {}
    for line in content.splitlines():
        token, rank = line.split()
        ranks[base64.b64decode(token)] = int(rank)
    return ranks


def openai_settings(name: str) -> dict:
    """Return tiktoken's own pattern and special tokens for an encoding, without downloading its ranks."""
    with mock.patch.object(openai_public, "load_tiktoken_bpe"):
        return getattr(openai_public, name)()


def with_tiktoken(pattern: str, ranks: dict[bytes, int]) -> Encode:
    encoding = tiktoken.Encoding("reference", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda texts: list(map(encoding.encode_ordinary, texts))


def with_tokenizers(content: str, allow_special: bool = False) -> Encode:
    tokenizer = tokenizers.Tokenizer.from_str(content)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = not allow_special
    return lambda texts: [found.ids for found in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def with_sentencepiece(content: bytes) -> Encode:
    processor = sentencepiece.SentencePieceProcessor(model_proto=content)
    return lambda texts: list(map(processor.encode, texts))


def with_tekken(content: bytes) -> Encode:
    """Give tiktoken the ranks of a tekken.json, whose first ids are reserved for special tokens."""
    tekken = json.loads(content)
    config = tekken["config"]
    reserved = config["default_num_special_tokens"]
    entries = tekken["vocab"][: config["default_vocab_size"] - reserved]
    ranks = {base64.b64decode(entry["token_bytes"]): entry["rank"] + reserved for entry in entries}
    return with_tiktoken(config["pattern"], ranks)


def reference(path: Path) -> Encode:
    """Return the encoder of a file's own library. It takes special tokens as plain text, and adds no BOS or EOS."""
    content = zstandard.open(path).read() if path.suffix == ".zst" else path.read_bytes()
    if ".tiktoken" in path.name:
        stem = path.name.partition(".")[0]
        pattern = PATTERNS.get(stem) or openai_settings(stem)["pat_str"]
        return with_tiktoken(pattern, read_ranks(content))
    if ".model" in path.name:
        return with_sentencepiece(content)
    if "tekken" in path.name:
        return with_tekken(content)
    return with_tokenizers(content.decode())
