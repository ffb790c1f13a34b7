"""Making a tokenizer like BERT's from the settings and a list of entries."""

from collections.abc import Sequence
from dataclasses import replace

from tokpipe.errors import UsageError
from tokpipe.settings import Training
from tokpipe.settings.training import BERT_SPECIAL, STRIP_ACCENTS
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.assembling import template, wordpiece_stages
from tokpipe.tokenizer.formats.post_processor import Token
from tokpipe.tokenizer.formats.tokenizer_json import Json, added_token_json, as_content, as_one_step
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.vocabulary import AddedToken, known_eos
from tokpipe.training.added_tokens import added_tokens, check_distinct
from tokpipe.training.size import room_left
from tokpipe.training.wordpiece.domain_words import as_normalized, warn_of_cut_words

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
        self._first_normalizers = tuple(name for name in normalize if name not in _BY_BERT_NORMALIZER)
        added = added_tokens(replace(settings, normalize=self._first_normalizers))
        self._special = [token for token in added if token.special]
        self._words = [token for token in added if not token.special]
        if normalize and self._words:
            # The blanks that BERT puts around a Chinese character are no part of a word.
            respelling = self._document([], [], self._options | {"tokenize_chinese_chars": False})
            self._words = as_normalized(self._words, respelling)
        added = [*self._special, *self._words]
        _check_spellings(added)
        self._added_texts = {token.text for token in added}
        self.added_count = len(added)
        self.room = room_left(settings, self.added_count)  # for the alphabet and the other entries
        self.splitter = self.build([], "start")  # it cuts text into words as the trained one will
        self._check_special_tokens()
        warn_of_cut_words(self._words)

    def _check_special_tokens(self) -> None:
        for token_id, token in enumerate(self._special):
            if token.text not in BERT_SPECIAL and self.splitter.encode(token.text) == [token_id]:
                raise UsageError(
                    f"WordPiece would take the ordinary word {token.text!r} for that special token. "
                    "Spell it with punctuation, as in [NAME]."
                )

    def is_taken(self, entry: str) -> bool:
        """Return whether an entry cannot be learned, as an added token has its name."""
        return _name_of(entry) in self._added_texts

    def build(self, entries: Sequence[str], name: str) -> Tokenizer:
        """Return the tokenizer whose ids are the special tokens, the entries and the domain words."""
        stored = Stored(
            as_content(self._document(entries, self._words, self._options)),
            eos=known_eos([token.text for token in self._special]) or BERT_SPECIAL.sep,
            # BertTokenizer makes its normalizer anew from these options.
            configuration=self._options | {"model_input_names": _MODEL_INPUTS},
        )
        return Tokenizer(stored, name)

    def _document(self, entries: Sequence[str], words: Sequence[AddedToken], options: Json) -> Json:
        special_names = [token.text for token in self._special]
        vocab = {name: token_id for token_id, name in enumerate([*special_names, *map(_name_of, entries)])}
        added = [token._replace(id=vocab[token.text]) for token in self._special]
        # The model does not list the domain words, or it would start longer words with them.
        added += [token._replace(id=token_id) for token_id, token in enumerate(words, len(vocab))]
        start, end = (Token(name, vocab[name]) for name in (BERT_SPECIAL.cls, BERT_SPECIAL.sep))
        stages = wordpiece_stages(vocab, BERT_SPECIAL.unk, options)
        first_steps = [StandardNormalizer((name,)).to_json() for name in self._first_normalizers]
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [added_token_json(token) for token in added],
            "post_processor": template([start], between=[end], end=[end]),
            **stages,
            "normalizer": as_one_step("normalizer", [*filter(None, first_steps), stages["normalizer"]]),
        }


def _check_spellings(added: Sequence[AddedToken]) -> None:
    check_distinct(added)
    for token in added:
        is_also_in_words = len(token.text) == 1 and token.single_word
        if token.text.startswith(_CONTINUES) or is_also_in_words:
            raise UsageError(
                f"WordPiece keeps {token.text!r} for a part of a word, so it cannot be added. Leave it out."
            )


def _name_of(entry: str) -> str:
    return entry.removeprefix(START_MARK) if entry.startswith(START_MARK) else _CONTINUES + entry
