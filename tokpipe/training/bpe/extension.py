"""Extending a tokenizer, the base: its ids stay, and new merges and added tokens follow its largest id."""

import functools
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.models.bpe import BYTE_ORDER, added_token_json, as_pairs, bpe_of, to_characters, why_not_bpe
from tokpipe.tokenizer.saving import as_tokenizer_json
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.bpe.numbering import Pair, token_bytes


class Extension:
    """A base, and the added tokens that it is to get. `added` has those of them that it lacks."""

    def __init__(self, base: Tokenizer, added: Sequence[AddedToken]) -> None:
        self._base = base
        self._engine = engine_of(base)
        bpe = bpe_of(self._engine)
        if bpe is None:
            raise UsageError(f"--extend needs byte-level BPE, and {base.name} uses {why_not_bpe(self._engine)}.")
        self._bpe = bpe
        already_added = {(token.text, token.special) for token in bpe.added}
        self.added = [token for token in added if (token.text, token.special) not in already_added]
        self._reused_ids = self._find_reused_ids()
        self.size_without_merges = base.vocab_size + len(self.added) - len(self._reused_ids)

    def _find_reused_ids(self) -> dict[str, int]:
        """Return the ids of the domain words that the base has as ordinary entries."""
        special_in_base = {token.text for token in self._bpe.added if token.special}
        reused = {}
        for token in self.added:
            old_id = self._base.token_id(token.text)
            if old_id is None:
                continue
            if token.special or token.text in special_in_base:
                raise UsageError(
                    f"{self._base.name} has {token.text!r} as another kind of token, which must stay. Respell it."
                )
            # tokenizer.json lists any other entry under a name that is not its text, so that word needs a new id.
            if to_characters(token.text.encode()) == token.text:
                reused[token.text] = old_id
        return reused

    @functools.cached_property
    def base_merges(self) -> list[Pair]:
        """The base's merges in the merge loop's numbers. One that ranks before its own halves comes just after."""
        byte_ids = self._bpe.model.byte_ids
        numbers = {int(byte_ids[byte]): number for number, byte in enumerate(BYTE_ORDER)}  # by the base's id
        merges: list[Pair] = []
        waiting_for: defaultdict[int, list[list[int]]] = defaultdict(list)  # by the id of a half that has no number yet
        for row in self._bpe.model.one_merge_per_entry().tolist():
            to_try = [row]
            while to_try:
                merge = to_try.pop()
                left, right, result = merge
                if left not in numbers:
                    waiting_for[left].append(merge)
                elif right not in numbers:
                    waiting_for[right].append(merge)
                else:
                    numbers[result] = len(BYTE_ORDER) + len(merges)
                    merges.append((numbers[left], numbers[right]))
                    to_try.extend(reversed(waiting_for.pop(result, [])))
        return merges

    def entries_without_merge(self) -> set[bytes]:
        """Return the base's entries that none of its merges makes. No new merge may make them a second time."""
        return set(self._engine.vocabulary.entries.to_pylist()).difference(token_bytes(self.base_merges))

    def missing_bytes(self) -> list[int]:
        """Return the bytes that the base has no token for."""
        missing: list[int] = np.flatnonzero(self._bpe.model.byte_ids < 0).tolist()
        return missing

    def extend(self, merges: Sequence[Pair]) -> Stored:
        """Return the base's own tokenizer.json, with the new merges and then the added tokens."""
        tokenizer_json = json.loads(as_tokenizer_json(self._engine)[TOKENIZER_JSON])
        model = tokenizer_json["model"]
        # Hugging Face would renumber added tokens that the vocabulary does not list.
        model["vocab"] |= {token.text: token.id for token in self._bpe.added}
        # A file may write a merge as "left right", but not some in that way and some as lists.
        model["merges"] = as_pairs(model["merges"])
        if merges:
            self._append_merges(model, merges)
        self._append_added(tokenizer_json, first_id=self._base.vocab_size + len(merges))
        content = json.dumps(tokenizer_json, ensure_ascii=False, separators=(",", ":")).encode()
        vocabulary = self._engine.vocabulary
        return Stored(
            content,
            eos=vocabulary.eos,
            bos=vocabulary.bos,
            configuration=self._engine.definition.configuration,
            adds_no_bos=vocabulary.bos is None,
        )

    def _append_merges(self, model: dict[str, Any], merges: Sequence[Pair]) -> None:
        tokens = token_bytes([*self.base_merges, *merges])
        for token_id, (left, right) in enumerate(merges, self._base.vocab_size):
            left_name = to_characters(tokens[left])
            right_name = to_characters(tokens[right])
            model["merges"].append([left_name, right_name])
            model["vocab"][left_name + right_name] = token_id

    def _append_added(self, tokenizer_json: dict[str, Any], first_id: int) -> None:
        vocab = tokenizer_json["model"]["vocab"]
        next_id = first_id
        for token in self.added:
            token_id = self._reused_ids.get(token.text)
            if token_id is None:
                token_id = next_id
                next_id += 1
            if vocab.get(token.text, token_id) != token_id:
                raise BadTokenizerError(f"would hold {token.text!r} both as a learned and as an added token")
            vocab[token.text] = token_id
            tokenizer_json["added_tokens"].append(added_token_json(token._replace(id=token_id)))

    def unreachable_entries(self, extended: Tokenizer, new_merges: int) -> list[bytes]:
        """Return the new entries whose own text does not encode to them, as where the split would cut that text."""
        first_id = self._base.vocab_size
        texts = {}
        for token_id in range(first_id, first_id + new_merges):
            text = self._as_whole_text(extended.token_bytes(token_id))
            if text is not None:
                texts[token_id] = text
        encoded = extended.encode_batch(texts.values()).to_pylist()
        return [texts[token_id].encode() for token_id, ids in zip(texts, encoded, strict=True) if ids != [token_id]]

    def _as_whole_text(self, entry: bytes) -> str | None:
        """Return an entry as a text to encode, or None if no text reaches the merges as just these bytes."""
        if self._bpe.pre_tokenizer.prefix_space and not entry.startswith(b" "):
            return None
        try:
            return entry.decode()
        except UnicodeDecodeError:
            return None
