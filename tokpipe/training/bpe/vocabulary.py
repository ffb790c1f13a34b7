"""The tokenizer that training starts from, and the one that it ends with."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.alphabet import BYTE_ORDER, CHARACTERS, to_characters
from tokpipe.tokenizer.formats import hugging_face
from tokpipe.tokenizer.formats.hugging_face_writer import added_entry, write
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.model import AddedToken, BadTokenizerError, Model, Spellings
from tokpipe.tokenizer.pretokenize import splits

Pair = tuple[int, int]  # in the trainer's numbers: the bytes in GPT-2's order, then a token for each merge
_DIGITS = {"single": 1, "left": 3, "right": -3}


def spell_all(merges: Sequence[Pair]) -> list[bytes]:
    tokens = [bytes([byte]) for byte in BYTE_ORDER]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    return tokens


def _as_matched(settings: Training) -> list[str]:
    """The domain words as they stand in normalized text."""
    if not (listed := settings.domain_words()):
        return []
    from tokpipe.tokenizer.normalize import normalize_string  # loads Numba

    words, keeping = [], [name for name in settings.normalize if name != "strip-punctuation"]
    for given in listed:
        word = normalize_string(given, keeping) if keeping else given
        if settings.normalize and normalize_string(word, settings.normalize) != word:
            raise UsageError(
                f"The word {given!r} never occurs once the text is normalized. Respell it or leave it out."
            )
        if word in CHARACTERS.values():
            raise UsageError(f"The word {given!r} is how tokenizer.json spells a byte. Leave it out.")
        words.append(word)
    return list(dict.fromkeys(words))


class TokenizerBuilder:
    def __init__(self, settings: Training) -> None:
        self.settings = settings
        self.base = Tokenizer.load(settings.extend, split=settings.split) if settings.extend else None
        words = [AddedToken(word, 0, False, bool(settings.normalize)) for word in _as_matched(settings)]
        self.added = words + [AddedToken(token, 0) for token in settings.special_tokens]
        if len({token.text for token in self.added}) < len(self.added):
            raise UsageError("A domain word is also a special token. Give it as one of the two.")
        self._old_ids: dict[str, int] = {}  # of words that the base has as ordinary tokens
        if self.base:
            self._settle_with(self.base)
        new_ids = len(self.added) - len(self._old_ids)
        self.wanted = settings.vocab_size - (self.base.vocab_size if self.base else len(BYTE_ORDER)) - new_ids
        if self.wanted < 0:
            raise UsageError(
                f"--vocab-size is the total, so it must be at least {settings.vocab_size - self.wanted:,}."
            )
        if settings.super_after is not None and settings.super_after >= self.wanted:
            raise UsageError(f"--super-after must be below the {self.wanted:,} merges that --vocab-size leaves.")
        self.start = self.build([], "start")
        self._warn()

    def build(self, merges: Sequence[Pair], name: str, given: Sequence[Pair] = (), phrases: bool = False) -> Tokenizer:
        """`given` are the base's merges."""
        try:
            if self.base:
                stored = Stored(self._extended(self.base, given, merges), eos=self.base._eos, bos=self.base._bos)
                return Tokenizer(stored, name)
            return Tokenizer(Stored(self._new(merges, phrases)), name)
        except BadTokenizerError as error:
            if "refused by" in str(error):
                raise UsageError(f"--split {error}. Mend the pattern.") from None
            raise UsageError(f"The tokenizer {error}. Spell special tokens unlike any word, as in <|name|>.") from None

    def _split(self, phrases: bool) -> splits.Split | splits.Pattern:
        split, digits = splits.choose(self.settings.split or "o200k", "tokenizers"), self.settings.digits
        if isinstance(split, splits.Pattern):
            if digits:
                raise UsageError("--digits cannot change a pattern of your own. Put the rule into the pattern.")
            return splits.PHRASES if phrases else split
        split = split._replace(digits=_DIGITS[digits]) if digits else split
        return splits.PHRASES._replace(digits=split.digits) if phrases else split

    def _new(self, merges: Sequence[Pair], phrases: bool) -> bytes:
        """Ids are the bytes, the merges, the domain words and the special tokens."""
        tokens = spell_all(merges)
        rows = np.array([(*pair, k) for k, pair in enumerate(merges, len(BYTE_ORDER))], np.int32).reshape(-1, 3)
        added = tuple(token._replace(id=number) for number, token in enumerate(self.added, len(tokens)))
        spellings = Spellings.of([*tokens, *(token.text.encode() for token in added)])
        model = Model(
            self._split(phrases), spellings, np.arange(len(tokens)), np.argsort(list(BYTE_ORDER)), rows, added
        )
        return write(replace(model, normalizers=self.settings.normalize), rows)

    def _extended(self, base: Tokenizer, given: Sequence[Pair], merges: Sequence[Pair]) -> bytes:
        """The base's own file, with new entries after its largest id."""
        assert base._definition.model
        document, names = json.loads(base._hugging_face_files()[hugging_face.FILE]), spell_all([*given, *merges])
        model, number = document["model"], base.vocab_size
        # Hugging Face would renumber added tokens that the vocabulary does not list.
        model["vocab"] |= {token.text: token.id for token in base._definition.model.added}
        model["merges"] = [pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"]]
        for pair in merges:
            model["merges"].append([to_characters(names[half]) for half in pair])
            model["vocab"]["".join(model["merges"][-1])], number = number, number + 1
        for token in self.added:
            own = self._old_ids.get(token.text, number)
            if model["vocab"].setdefault(token.text, own) != own:
                raise BadTokenizerError(f"would hold {token.text!r} both as a learned and as an added token")
            document["added_tokens"].append(added_entry(token._replace(id=own)))
            number += own == number
        return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()

    def _settle_with(self, base: Tokenizer) -> None:
        if base._definition.model is None:
            raise UsageError(f"--extend needs byte-level BPE, and {base.name} uses {base._definition.lacking}.")
        had = {(token.text, token.special) for token in base._definition.model.added}
        self.added = [token for token in self.added if (token.text, token.special) not in had]
        for token in self.added:
            if (old := base.token_id(token.text)) is None:
                continue
            if token.special or (token.text, True) in had:
                raise UsageError(
                    f"{base.name} has {token.text!r} as another kind of token, which must stay. Respell it."
                )
            if to_characters(token.text.encode()) == token.text:  # any other is listed under another name
                self._old_ids[token.text] = old

    def _warn(self) -> None:
        if self.settings.normalize:
            log.warning(
                "--normalize %s loses text: decoding will not give it back.", ", ".join(self.settings.normalize)
            )
        if isinstance(split := self._split(False), splits.Pattern) and not self.base:
            log.info("Splitting with the regex engine of %s", self.start.engine)
            if re.search(r"\d\}\+", split.text):
                log.warning("In this engine {1,3}+ repeats, and is not possessive as in tiktoken. Check --split.")
        for token in self.added:
            if not token.text.isascii() and set(token.text) <= set(CHARACTERS.values()):
                log.warning("Hugging Face will encode %r rightly, but decode its accents as bytes.", token.text)


Blueprint = TokenizerBuilder  # SHIM
