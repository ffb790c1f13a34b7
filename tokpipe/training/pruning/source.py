"""The base of a pruning as a tokenizer.json, whichever format it came in."""

import functools
import json
from dataclasses import dataclass
from typing import Self

from tokpipe.errors import UsageError
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.formats.parsing import collector_paused
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.bpe.model import Bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.tokenizer.models.wordpiece import WordPiece
from tokpipe.tokenizer.saving import as_tokenizer_json
from tokpipe.tokenizer.vocabulary import EntryBytes
from tokpipe.training.adaptation import with_roles_of
from tokpipe.training.extension.converting import as_json_tokenizer

PrunableModel = Bpe | CharacterBpe | Unigram | WordPiece

_REMEDY = "Give the model's tokenizer.json instead, which transformers can save."


@dataclass(frozen=True)
class Source:
    """A base, with its file and its model. The three have the same ids."""

    tokenizer: Tokenizer
    file: TokenizerJson
    model: PrunableModel

    @classmethod
    def of(cls, base: Tokenizer) -> Self:
        """Read a base, or refuse one that cannot be pruned."""
        engine = engine_of(base)
        if engine.unsupported:
            raise UsageError(
                f"{base.name} cannot be pruned, as the kernels do not implement {engine.unsupported}. Use it as it is."
            )
        tokenizer = _converted(base)
        stages = engine_of(tokenizer).stages
        assert stages is not None
        assert isinstance(stages.model, PrunableModel)
        with collector_paused():
            document = json.loads(engine_of(tokenizer).definition.files[TOKENIZER_JSON])
        if "merges" in document["model"]:  # the model has them as ids, in far less memory
            document["model"]["merges"] = []
        return cls(tokenizer, TokenizerJson.from_document(document), stages.model)

    @property
    def size(self) -> int:
        return self.tokenizer.vocab_size

    @functools.cached_property
    def spellings(self) -> EntryBytes:
        """Each entry as it stands in a pre-token, by id. There `▁` is itself, and `##ing` is `ing`."""
        if isinstance(self.model, Bpe):
            return self.model.entry_bytes
        return EntryBytes.from_list([self.unmarked(name).encode() for name in self.file.names])

    def unmarked(self, name: str) -> str:
        """Return an entry's name without the prefix of those that go on with a word. That prefix alone is just text."""
        return name.removeprefix(self.model.continuation_prefix) or name


def _converted(base: Tokenizer) -> Tokenizer:
    """Return a tokenizer that is read from a tokenizer.json, and gives the base's ids."""
    engine = engine_of(base)
    assert engine.stages is not None
    if TOKENIZER_JSON in engine.definition.files:
        return base
    if isinstance(engine.stages.model, CharacterBpe):
        return as_json_tokenizer(base, engine.stages.model)
    if isinstance(engine.stages.model, Unigram):
        raise UsageError(
            f"{base.name} cannot be pruned, as it is a SentencePiece Unigram model, and no tokenizer.json gives "
            f"exactly its ids. {_REMEDY}"
        )
    try:
        return Tokenizer(with_roles_of(base, as_tokenizer_json(engine)[TOKENIZER_JSON]), base.name)
    except BadTokenizerError as error:
        raise UsageError(f"{base.name} cannot be pruned, as a tokenizer.json of it {error}. {_REMEDY}") from None
