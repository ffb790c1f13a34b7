"""Reading and writing `tokenizer.json`. A feature that the kernels lack is refused by name, never ignored."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from tokpipe.settings.verbs import LARGEST_VOCABULARY
from tokpipe.tokenizer.alphabet import BYTE_ORDER, CHARACTERS, to_bytes
from tokpipe.tokenizer.model import AddedToken, BadTokenizerError, Model
from tokpipe.tokenizer.splits import PATTERNS


def write(merges: Sequence[tuple[int, int]], split: str, special: Sequence[str]) -> bytes:
    """Ids are the bytes in GPT-2's order, then the merges, then the special tokens."""
    tokens = [CHARACTERS[byte] for byte in BYTE_ORDER]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    vocab = {token: number for number, token in enumerate(tokens)}
    for token in special:
        if token in vocab:
            raise BadTokenizerError(f"would hold {token!r} both as a learned and as a special token")
        vocab[token] = len(vocab)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": split == "gpt2"}
    by_pattern = {"type": "Split", "pattern": {"Regex": PATTERNS[split]}, "behavior": "Isolated", "invert": False}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": vocab[token], "content": token, **plain, "special": True} for token in special],
        "normalizer": None,
        "pre_tokenizer": byte_level
        if split == "gpt2"
        else {"type": "Sequence", "pretokenizers": [by_pattern, byte_level]},
        "post_processor": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            **dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix")),
            **dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), False),
            "vocab": vocab,
            "merges": [[tokens[left], tokens[right]] for left, right in merges],
        },
    }
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def read(content: bytes) -> Model:
    try:
        return _read(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise BadTokenizerError(f"is not a whole tokenizer.json ({error})") from None
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BadTokenizerError(f"is not a valid tokenizer.json ({detail})") from None


def _unsupported(feature: str) -> BadTokenizerError:
    return BadTokenizerError(f"uses {feature}, which tokpipe does not implement")


def _read(document: dict[str, Any]) -> Model:
    model = document["model"]
    if model.get("type", "BPE") != "BPE" or "merges" not in model:
        raise _unsupported(f"the model {model.get('type', 'WordPiece or Unigram')}")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "ignore_merges"):
        if model.get(option):
            raise _unsupported(option)
    if document.get("normalizer"):
        raise _unsupported(f"the normalizer {document['normalizer']['type']}")
    split = _split(document.get("pre_tokenizer"))
    vocab: dict[str, int] = model["vocab"]
    added = _added_tokens(document.get("added_tokens") or [], vocab)
    names = _names(vocab, added)
    if missing := [byte for byte, character in CHARACTERS.items() if character not in vocab]:
        raise _unsupported(f"a vocabulary without the byte 0x{min(missing):02X}")
    byte_ids = np.array([vocab[CHARACTERS[byte]] for byte in range(256)])
    merges = _merges(model["merges"], vocab)

    # Added tokens, and names outside the byte alphabet, stand for their own text and take no part in merging.
    ends = np.cumsum(np.fromiter(map(len, names), np.int64, len(names)))
    literal = set(np.searchsorted(ends, np.flatnonzero(to_bytes("".join(names)) < 0), "right").tolist())
    merges = merges[~np.isin(merges[:, 2], list(literal))]
    literal |= {token.id for token in added}.difference(merges[:, 2].tolist(), byte_ids.tolist())
    for number in literal:
        names[number] = "".join(CHARACTERS[byte] for byte in names[number].encode())
    merges = merges[~np.isin(merges[:, :2], list(literal)).any(axis=1)]
    offsets = np.cumsum([0, *map(len, names)])
    return Model(split, to_bytes("".join(names)).astype(np.uint8), offsets, byte_ids, merges, added)


def _split(step: dict[str, Any] | None) -> str:
    steps = [] if step is None else step["pretokenizers"] if step["type"] == "Sequence" else [step]
    kinds = [step["type"] for step in steps]
    if kinds not in (["ByteLevel"], ["Split", "ByteLevel"]):
        raise _unsupported(f"the pre-tokenizer {' + '.join(kinds) or 'null'}")
    if steps[-1]["add_prefix_space"]:
        raise _unsupported("add_prefix_space")
    if steps[-1].get("use_regex", True) != (len(steps) == 1):
        raise _unsupported("ByteLevel with no split pattern, or with two")
    if len(steps) == 1:
        return "gpt2"
    # These patterns match all text, so keeping the matches is the same as isolating them.
    if (steps[0]["behavior"], steps[0]["invert"]) in (("Isolated", False), ("Removed", True)):
        for name, pattern in PATTERNS.items():
            if steps[0]["pattern"] == {"Regex": pattern}:
                return name
    raise _unsupported("a split pattern other than gpt2's, cl100k's and o200k's")


def _added_tokens(entries: list[dict[str, Any]], vocab: dict[str, int]) -> tuple[AddedToken, ...]:
    tokens: list[AddedToken] = []
    unused = len(vocab)
    for entry in entries:
        for option in ("single_word", "lstrip", "rstrip"):
            if entry[option]:
                raise _unsupported(f"an added token with {option}")
        if not entry["special"]:
            raise _unsupported("added tokens that are not special")
        # Hugging Face numbers them itself, whatever the file says.
        if entry["id"] != vocab.get(entry["content"], unused) or not entry["content"].encode():
            raise BadTokenizerError(f"gives the added token {entry['content']!r} an id that is out of sequence")
        unused = max(unused, entry["id"] + 1)
        tokens.append(AddedToken(entry["content"], entry["id"], entry["special"]))
    return tuple(tokens)


def _names(vocab: dict[str, int], added: tuple[AddedToken, ...]) -> list[str]:
    """Each id's entry; empty for a gap."""
    entries = vocab | {token.text: token.id for token in added}
    if set(map(type, entries.values())) != {int} or min(entries.values()) < 0 or "" in entries:
        raise BadTokenizerError("has an empty token, or an id that is not a whole number")
    if max(entries.values()) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has ids past the limit of {LARGEST_VOCABULARY:,}")
    names = [""] * (max(entries.values()) + 1)
    for name, number in entries.items():
        if names[number]:
            raise BadTokenizerError(f"gives the id {number} to two tokens")
        names[number] = name
    return names


def _merges(entries: list[Any], vocab: dict[str, int]) -> Any:
    if len(entries) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has more merges than the limit of {LARGEST_VOCABULARY:,}")
    pairs = (entry.split(" ") if isinstance(entry, str) else entry for entry in entries)
    try:
        ids = [number for left, right in pairs for number in (vocab[left], vocab[right], vocab[left + right])]
    except KeyError as error:
        raise BadTokenizerError(f"has a merge that needs {error}, which is not in its vocabulary") from None
    return np.array(ids, np.int32).reshape(-1, 3)
