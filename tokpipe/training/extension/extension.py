"""What extending any BPE tokenizer takes: numbering the new tokens, writing them to its file, and mapping their ids."""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from tokpipe.errors import UsageError
from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.configuration import LISTED_TOKENS, Configuration, listed_tokens
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.formats.tokenizer_json import Json, as_content, with_all_flags
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.models.bpe import added_token_json, as_pairs
from tokpipe.tokenizer.saving import as_tokenizer_json
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.adaptation import Adaptation, with_roles_of

if TYPE_CHECKING:  # it loads the merge loop's kernels
    from tokpipe.training.bpe.merges import Merge, Parity, Rules


class NewEntry(NamedTuple):
    """An entry that was learned: a merge's result, or a character. Names are as tokenizer.json has them."""

    name: str
    content: bytes  # as the merge loop spells it
    halves: tuple[str, str] | None = None  # None for a character


class Continuation(Protocol):
    """The merge loop's way on from a base, for one table of words."""

    @property
    def rules(self) -> "Rules":
        """The rules under which the loop first makes the base's tokens, and then learns."""

    def entries(self, found: Sequence["Merge"], room: int) -> list[NewEntry]:
        """Return at most `room` new entries, by id. Those with halves stand for the first of the merges, in order."""


class Extension(ABC):
    """A base, and the added tokens that it is to get. `added` has those of them that it lacks.

    `base` is the tokenizer as it was given. `start` has the same ids, and is the one that grows: it may have another
    split, or be the tokenizer.json of a SentencePiece model.
    """

    # After this, an entry's text is encoded as it would be within a text.
    context = ""

    def __init__(self, base: Tokenizer, start: Tokenizer, added: Sequence[AddedToken]) -> None:
        self.base = base
        self.start = start
        stages = engine_of(start).stages
        assert stages is not None
        self._stages = stages
        already_added = {(token.text, token.special) for token in stages.added}
        self.added = [token for token in added if (token.text, token.special) not in already_added]
        self._reused_ids = self._find_reused_ids()
        self.size_without_merges = start.vocab_size + len(self.added) - len(self._reused_ids)

    @property
    def words(self) -> list[str]:
        """The new domain words."""
        return [token.text for token in self.added if not token.special]

    @property
    def has_other_split(self) -> bool:
        """Whether --split has taken the place of the base's own."""
        return False

    @abstractmethod
    def splitter(self, untrained: Tokenizer) -> Tokenizer:
        """Return a tokenizer whose pre-tokens are the words to learn from, given the one without new entries."""

    def check_words(self, untrained: Tokenizer) -> None:  # noqa: B027 - most bases can take any word
        """Refuse domain words that the base cannot take, given the tokenizer that has them."""

    @abstractmethod
    def continuation(self, words: Words, rules: "Rules", parity: "Parity | None") -> Continuation:
        """Return how the merge loop goes on from the base. `rules` are those that hold without a base."""

    @abstractmethod
    def unreachable(self, extended: Tokenizer, entries: Sequence[NewEntry]) -> list[NewEntry]:
        """Return the new entries whose own text does not encode to them."""

    @abstractmethod
    def _old_id(self, token: AddedToken) -> int | None:
        """Return the id that the base has for an added token's text."""

    @abstractmethod
    def _old_ids_of(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the base's tokens for each of some characters or added tokens."""

    def _can_share_id(self, word: str) -> bool:
        """Tell whether a domain word can have the id of the ordinary entry with its text."""
        return True

    def _with_words(self, document: Json) -> Json:
        """Return the base's file, changed as far as the domain words need it."""
        return document

    def _find_reused_ids(self) -> dict[str, int]:
        """Return the ids of the domain words that the base has as ordinary entries."""
        special_in_base = {token.text for token in self._stages.added if token.special}
        reused = {}
        for token in self.added:
            old_id = self._old_id(token)
            if old_id is None:
                continue
            if token.special or token.text in special_in_base:
                raise UsageError(
                    f"{self.base.name} has {token.text!r} as another kind of token, which must stay. Respell it."
                )
            if self._can_share_id(token.text):
                reused[token.text] = old_id
        return reused

    @functools.cached_property
    def _document(self) -> Json:
        """The base's tokenizer.json, ready to be added to."""
        document = json.loads(as_tokenizer_json(engine_of(self.start))[TOKENIZER_JSON])
        model = document["model"]
        # Hugging Face would renumber added tokens that the vocabulary does not list.
        model["vocab"] |= {token.text: token.id for token in self._stages.added}
        # A file may write a merge as "left right", but not some in that way and some as lists.
        model["merges"] = as_pairs(model["merges"])
        return self._with_words(document)

    def extend(self, entries: Sequence[NewEntry]) -> Stored:
        """Return the base's own tokenizer.json, with the new entries and then the added tokens."""
        document = self._document
        model = document["model"]
        vocab = model["vocab"] | {entry.name: entry_id for entry_id, entry in enumerate(entries, self.start.vocab_size)}
        merges = [*model["merges"], *(entry.halves for entry in entries if entry.halves)]
        added = self._numbered_added(first_id=self.start.vocab_size + len(entries))
        for token in added:
            if vocab.setdefault(token.text, token.id) != token.id:
                raise BadTokenizerError(f"would hold {token.text!r} both as a learned and as an added token")
        listed = [added_token_json(token) for token in added]
        extended = document | {
            "added_tokens": [*(document.get("added_tokens") or []), *listed],
            "model": model | {"vocab": vocab, "merges": merges},
        }
        configuration = _also_listing(engine_of(self.start).definition.configuration, listed)
        return with_roles_of(self.start, as_content(extended), configuration)

    def _numbered_added(self, first_id: int) -> list[AddedToken]:
        new_texts = [token.text for token in self.added if token.text not in self._reused_ids]
        ids = self._reused_ids | {text: token_id for token_id, text in enumerate(new_texts, first_id)}
        return [token._replace(id=ids[token.text]) for token in self.added]

    def adaptation(self, entries: Sequence[NewEntry]) -> Adaptation:
        """Return the id map of the tokenizer that `extend` gives for these entries."""
        old_ids = [[old_id] for old_id in range(self.start.vocab_size)]
        new_added = [token.text for token in self.added if token.text not in self._reused_ids]
        new_ids = [*self._old_ids_of_entries(entries), *self._old_ids_of(new_added)]
        # A base may drop the text that it has no tokens for, but an embedding has to start from something.
        stand_in = self.base.eos_id or 0
        return Adaptation(self.base, old_ids + [ids or [stand_in] for ids in new_ids])

    def _old_ids_of_entries(self, entries: Sequence[NewEntry]) -> list[list[int]]:
        """Return for each new entry the old ones that it is made of."""
        vocab = self._document["model"]["vocab"]
        characters = [entry.name for entry in entries if entry.halves is None]
        by_name = dict(zip(characters, self._old_ids_of(characters), strict=True))
        for entry in entries:
            if entry.halves:
                left, right = (by_name[half] if half in by_name else [vocab[half]] for half in entry.halves)
                by_name[entry.name] = left + right
        return [by_name[entry.name] for entry in entries]


def _also_listing(configuration: Configuration, added: Iterable[Json]) -> Configuration:
    """Return a configuration that lists these added tokens too, if it lists any."""
    listed = listed_tokens(configuration)
    if not listed:
        return configuration
    return configuration | {LISTED_TOKENS: listed | {str(token["id"]): with_all_flags(token) for token in added}}
