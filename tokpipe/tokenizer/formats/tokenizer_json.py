"""The layout of a tokenizer.json, as far as all its stages share it. Each stage reads and writes its own section."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokpipe.tokenizer.alphabet import decode_names, to_characters
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.vocabulary import BYTE_PIECES, AddedToken, EntryBytes, list_by_id, piece_bytes

Json = dict[str, Any]

# By section: the key under which a Sequence lists its steps.
SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")  # of an added token

_UNTYPED = "without a type"  # an old file's step, which only the library tells from its keys
_MOST_TRIE_CELLS = 1 << 26  # matching added tokens takes up to a row per byte, and a column per distinct byte


@dataclass(frozen=True)
class TokenizerJson:
    """A parsed tokenizer.json whose ids have been checked. An entry's name is its text as the file writes it."""

    document: Json
    vocab: dict[str, int]  # the model's ids, by name
    added: tuple[AddedToken, ...]
    names: list[str]  # by id, the added tokens included; empty for an unused id
    shares_ids: bool = False  # some id has two names, of which `names` has the first

    @classmethod
    def from_document(cls, document: Json) -> "TokenizerJson":
        listed = document["model"]["vocab"]
        if isinstance(listed, list):  # Unigram's, of names with their scores
            names = [name for name, _ in listed]
            ids = list(range(len(names)))
            vocab = dict(zip(names, ids, strict=True))  # a name that is listed twice gives its last id
        else:
            names = list(listed)
            ids = list(listed.values())
            vocab = listed
        added = _read_added_tokens(document.get("added_tokens") or [], vocab, first_free_id=len(listed))
        only_added = [token for token in added if token.text not in vocab]
        names += [token.text for token in only_added]
        ids += [token.id for token in only_added]
        by_id = list_by_id(names, ids, unused="", may_share=True)
        shares_ids = by_id != names and len(set(ids)) < len(ids)  # most files list their names in the order of the ids
        return cls(document, vocab, added, by_id, shares_ids)

    @property
    def model(self) -> Json:
        model: Json = self.document["model"]
        return model

    @property
    def model_type(self) -> str:
        """The model's type. An old file does not state it, but shows it by its other keys."""
        if self.model.get("type"):
            return str(self.model["type"])
        if "type" not in self.model and "merges" in self.model:
            return "BPE"
        if isinstance(self.model["vocab"], list):
            return "Unigram"
        return "WordPiece" if "max_input_chars_per_word" in self.model else "WordLevel"

    @property
    def unknown_id(self) -> int | None:
        if isinstance(self.model["vocab"], list):
            unknown_id: int | None = self.model.get("unk_id")
            return unknown_id
        unknown_token: Any = self.model.get("unk_token")
        return self.vocab.get(unknown_token)

    def steps(self, section: str) -> list[Json]:
        """Return the steps of a section such as `normalizer`, with every Sequence flattened."""
        return [{"type": _UNTYPED} | step for step in flat_steps(section, self.document.get(section))]

    def added_for_kernels(self, normalize: Callable[[str], str]) -> tuple[AddedToken, ...]:
        """Return the added tokens, or raise UnsupportedError if the kernels cannot match them."""
        if self.shares_ids:
            raise UnsupportedError("two tokens with one id")
        matched = (normalize(token.text) if token.normalized else token.text for token in self.added)
        if any(token.rstrip for token in self.added) and any(text[:1].isspace() for text in matched):
            raise UnsupportedError("added tokens with rstrip beside others of white space")
        all_bytes = "".join(token.text for token in self.added).encode()
        if len(all_bytes) * len(set(all_bytes)) > _MOST_TRIE_CELLS:
            raise UnsupportedError("very many added tokens")
        return self.added

    def entry_bytes(self) -> EntryBytes:
        """Return what each id stands for, as far as its name tells. An added token stands for its own text."""
        added_ids = {token.id for token in self.added}
        steps = self.steps("pre_tokenizer") + self.steps("decoder")
        if any(step["type"] == "ByteLevel" for step in steps):
            literal_ids = added_ids.union(decode_names(self.names).foreign.tolist())
            return self.byte_level_entries(literal_ids)
        blank = " " if self._marks_blanks() else "▁"
        entries = [name.replace("▁", blank).encode() for name in self.names]
        for name in BYTE_PIECES:
            if name in self.vocab:
                entries[self.vocab[name]] = piece_bytes(name)
        for entry_id in added_ids:
            if self.names[entry_id].strip("▁"):  # Gemma's runs of blanks are added tokens too
                entries[entry_id] = self.names[entry_id].encode()
        return EntryBytes.from_list(entries)

    def _marks_blanks(self) -> bool:
        """Return whether `▁` stands for a blank. It does, unless the model has real blanks and no step knows it."""
        steps = self.steps("normalizer") + self.steps("pre_tokenizer") + self.steps("decoder")
        has_marking_step = any(step["type"] == "Metaspace" or "▁" in str(step) for step in steps)
        return has_marking_step or " " not in self.vocab

    def byte_level_entries(self, literal_ids: set[int]) -> EntryBytes:
        """Read the names in GPT-2's alphabet, except those of `literal_ids`, which stand for their own text."""
        names = list(self.names)
        for entry_id in sorted(literal_ids):
            names[entry_id] = to_characters(names[entry_id].encode())
        return decode_names(names).entry_bytes


def flat_steps(section: str, value: Json | None) -> list[Json]:
    """Return the steps in the value of a section."""
    if value is None:
        return []
    if value.get("type") != "Sequence":
        return [value]
    return [step for member in value[SEQUENCE_KEYS[section]] for step in flat_steps(section, member)]


def as_one_step(section: str, steps: list[Json]) -> Json | None:
    """Return the value of a section that has these steps."""
    if len(steps) > 1:
        return {"type": "Sequence", SEQUENCE_KEYS[section]: steps}
    return steps[0] if steps else None


def as_content(document: Json) -> bytes:
    """Return a document as a file. Fingerprints are taken from these bytes, so their form must stay."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def with_all_flags(token: Json) -> Json:
    """Return an added token's text and flags, with Hugging Face's default for each flag that it lacks."""
    defaults = dict.fromkeys(FLAGS, False) | {"normalized": not token.get("special")}
    return {"content": token["content"]} | {flag: bool(token.get(flag, defaults[flag])) for flag in FLAGS}


def byte_level_step(*, gpt2_pattern: bool = False, prefix_space: bool = False) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": gpt2_pattern}


def split_step(pattern: str, keeps_rest: bool = True) -> Json:
    """Return the step that cuts out a pattern's matches, and keeps or drops the text between them."""
    behavior = "Isolated" if keeps_rest else "Removed"
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": not keeps_rest}


def added_token_json(token: AddedToken) -> Json:
    """Return a token as `added_tokens` lists it."""
    return {
        "id": token.id,
        "content": token.text,
        "single_word": token.single_word,
        "lstrip": token.lstrip,
        "rstrip": token.rstrip,
        "normalized": token.normalized,
        "special": token.special,
    }


def _read_added_tokens(listed_tokens: list[Json], vocab: dict[str, int], first_free_id: int) -> tuple[AddedToken, ...]:
    """Number the added tokens as Hugging Face does, which ignores the ids that the file gives them.

    It passes over an empty token. One that is listed twice has its last flags, but is special if it ever was.
    """
    tokens: dict[str, AddedToken] = {}
    free_id = first_free_id
    for listed in listed_tokens:
        text = listed["content"]
        if not text.encode():  # encode() also refuses what is no valid text
            continue
        earlier = tokens.get(text)
        if earlier:
            token_id = earlier.id
        elif text in vocab:
            token_id = vocab[text]
        else:
            token_id = free_id
            free_id += 1
        tokens[text] = AddedToken(
            text,
            id=token_id,
            special=bool(listed["special"] or (earlier and earlier.special)),
            normalized=bool(listed["normalized"]),
            lstrip=bool(listed["lstrip"]),
            rstrip=bool(listed["rstrip"]),
            single_word=bool(listed["single_word"]),
        )
    return tuple(tokens.values())
