"""Making a tokenizer like BERT's from the settings and a list of entries."""

from collections.abc import Sequence
from dataclasses import replace

from tokpipe.errors import UsageError
from tokpipe.settings import Training
from tokpipe.settings.training import BERT_SPECIAL, STRIP_ACCENTS
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.assembling import template, wordpiece_stages
from tokpipe.tokenizer.formats.post_processor import Token
from tokpipe.tokenizer.formats.tokenizer_json import added_token_json, as_content, as_one_step
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.vocabulary import known_eos
from tokpipe.training.added_tokens import added_tokens
from tokpipe.training.size import room_left

# While training, an entry for a word's start has this before it, and others have nothing. No word holds a space.
START_MARK = " "
_CONTINUES = "##"  # the file marks the others instead

_BY_BERT_NORMALIZER = ("lowercase", STRIP_ACCENTS)
_MODEL_INPUTS = ["input_ids", "token_type_ids", "attention_mask"]


class WordPieceBuilder:
    """Holds all of a tokenizer that is settled before training. Making one refuses settings that give no tokenizer."""

    def __init__(self, settings: Training) -> None:
        normalize = settings.normalize
        self._options = {"do_lower_case": "lowercase" in normalize, "strip_accents": STRIP_ACCENTS in normalize}
        self._first_normalizers = [name for name in normalize if name not in _BY_BERT_NORMALIZER]
        # A domain word keeps its accents in the file: they are stripped from it when it is matched.
        added = added_tokens(replace(settings, normalize=tuple(name for name in normalize if name != STRIP_ACCENTS)))
        for token in added:
            if token.text.startswith(_CONTINUES) or (token.special and len(token.text) == 1):
                raise UsageError(
                    f"WordPiece keeps {token.text!r} for a part of a word, so it cannot be added. Respell it."
                )
        self._special = [token for token in added if token.special]
        self._words = [token._replace(normalized=bool(normalize)) for token in added if not token.special]
        self._added_texts = {token.text for token in added}
        self.room = room_left(settings, len(added))  # for the alphabet and the other entries
        self.splitter = self.build([], "start")  # it cuts text into words as the trained one will

    def is_taken(self, entry: str) -> bool:
        """Return whether an entry cannot be learned, as an added token has its name."""
        return _name_of(entry) in self._added_texts

    def build(self, entries: Sequence[str], name: str) -> Tokenizer:
        """Return the tokenizer whose ids are the special tokens, the entries and the domain words."""
        special_names = [token.text for token in self._special]
        names = [*special_names, *map(_name_of, entries), *(token.text for token in self._words)]
        vocab = {name: token_id for token_id, name in enumerate(names)}
        added = [token._replace(id=vocab[token.text]) for token in (*self._special, *self._words)]
        start, end = (Token(name, vocab[name]) for name in (BERT_SPECIAL.cls, BERT_SPECIAL.sep))
        stages = wordpiece_stages(vocab, BERT_SPECIAL.unk, self._options)
        first_steps = [StandardNormalizer((name,)).to_json() for name in self._first_normalizers]
        document = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [added_token_json(token) for token in added],
            "post_processor": template([start], between=[end], end=[end]),
            **stages,
            "normalizer": as_one_step("normalizer", [*filter(None, first_steps), stages["normalizer"]]),
        }
        stored = Stored(
            as_content(document),
            eos=known_eos(special_names) or BERT_SPECIAL.sep,
            # BertTokenizer makes its normalizer anew from these options.
            configuration=self._options | {"model_input_names": _MODEL_INPUTS},
        )
        return Tokenizer(stored, name)


def _name_of(entry: str) -> str:
    return entry.removeprefix(START_MARK) if entry.startswith(START_MARK) else _CONTINUES + entry
