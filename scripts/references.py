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
    return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, content.splitlines())}


def openai_settings(name: str) -> dict:
    """tiktoken's own pattern and special tokens, without the download."""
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
    return lambda texts: [one.ids for one in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def reference(path: Path) -> Encode:
    """With special tokens as plain text, and no BOS or EOS."""
    content, name = zstandard.open(path).read() if path.suffix == ".zst" else path.read_bytes(), path.name
    if ".tiktoken" in name:
        stem = name.partition(".")[0]
        return with_tiktoken(PATTERNS.get(stem) or openai_settings(stem)["pat_str"], read_ranks(content))
    if ".model" in name:
        processor = sentencepiece.SentencePieceProcessor(model_proto=content)
        return lambda texts: list(map(processor.encode, texts))
    if "tekken" in name:
        document = json.loads(content)
        config, reserved = document["config"], document["config"]["default_num_special_tokens"]
        entries = document["vocab"][: config["default_vocab_size"] - reserved]
        return with_tiktoken(
            config["pattern"], {base64.b64decode(e["token_bytes"]): e["rank"] + reserved for e in entries}
        )
    return with_tokenizers(content.decode())
