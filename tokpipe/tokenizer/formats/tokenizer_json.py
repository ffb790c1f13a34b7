"""The layout of a tokenizer.json, as far as all its stages share it. Each stage reads and writes its own section."""

from dataclasses import dataclass
from typing import Any

from tokpipe.tokenizer.alphabet import decode_names, to_characters
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes, list_by_id, piece_bytes

Json = dict[str, Any]

# By section: the key under which a Sequence lists its steps.
_SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
_MOST_TRIE_CELLS = 1 << 26  # matching added tokens takes up to a row per byte, and a column per distinct byte


@dataclass(frozen=True)
class TokenizerJson:
    """A parsed tokenizer.json whose ids have been checked. An entry's name is its text as the file writes it."""

    document: Json
    vocab: dict[str, int]  # the model's ids, by name
    added: tuple[AddedToken, ...]
    names: list[str]  # by id, the added tokens included; empty for an unused id

    @classmethod
    def from_document(cls, document: Json) -> "TokenizerJson":
        listed = document["model"]["vocab"]
        vocab = listed
        if isinstance(listed, list):  # Unigram's, of names with their scores
            vocab = {name: entry_id for entry_id, (name, _) in enumerate(listed)}
        added = _read_added_tokens(document.get("added_tokens") or [], vocab, first_free_id=len(listed))
        only_added = {token.text: token.id for token in added if token.text not in vocab}
        names = list_by_id([*vocab, *only_added], [*vocab.values(), *only_added.values()], unused="")
        return cls(document, vocab, added, names)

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
        return "Unigram" if "unk_id" in self.model else "WordPiece"

    @property
    def unknown_id(self) -> int | None:
        if "unk_id" in self.model:
            unknown_id: int | None = self.model["unk_id"]
            return unknown_id
        unknown_token: Any = self.model.get("unk_token")
        return self.vocab.get(unknown_token)

    def steps(self, section: str) -> list[Json]:
        """Return the steps of a section such as `normalizer`, with every Sequence flattened."""
        return flat_steps(section, self.document.get(section))

    def added_for_kernels(self) -> tuple[AddedToken, ...]:
        """Return the added tokens, or raise UnsupportedError if the kernels cannot match them."""
        if any(listed["single_word"] for listed in self.document.get("added_tokens") or []):
            raise UnsupportedError("an added token with single_word")
        if any(token.rstrip for token in self.added) and any(token.text[0].isspace() for token in self.added):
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
        entries = [
            name.encode() if entry_id in added_ids else piece_bytes(name) for entry_id, name in enumerate(self.names)
        ]
        return EntryBytes.from_list(entries)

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
    if value["type"] != "Sequence":
        return [value]
    return [step for member in value[_SEQUENCE_KEYS[section]] for step in flat_steps(section, member)]


def as_one_step(section: str, steps: list[Json]) -> Json | None:
    """Return the value of a section that has these steps."""
    if len(steps) > 1:
        return {"type": "Sequence", _SEQUENCE_KEYS[section]: steps}
    return steps[0] if steps else None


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
        "single_word": False,
        "lstrip": token.lstrip,
        "rstrip": token.rstrip,
        "normalized": token.normalized,
        "special": token.special,
    }


def _read_added_tokens(listed_tokens: list[Json], vocab: dict[str, int], first_free_id: int) -> tuple[AddedToken, ...]:
    """Number the added tokens as Hugging Face does, which ignores the ids that the file gives them."""
    tokens: dict[str, AddedToken] = {}
    free_id = first_free_id
    for listed in listed_tokens:
        text = listed["content"]
        if not text.encode() or text in tokens:  # encode() also refuses what is no valid text
            raise BadTokenizerError(f"has an added token that is empty or listed twice ({text!r})")
        tokens[text] = AddedToken(
            text,
            id=vocab.get(text, free_id),
            special=bool(listed["special"]),
            normalized=bool(listed["normalized"]),
            lstrip=bool(listed["lstrip"]),
            rstrip=bool(listed["rstrip"]),
        )
        if text not in vocab:
            free_id += 1
    return tuple(tokens.values())
