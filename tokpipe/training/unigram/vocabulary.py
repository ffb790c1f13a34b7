"""Making a Unigram tokenizer from the settings and the entries' scores.

It works on characters, and falls back on bytes: tokenizers 1.0 refuses a Unigram model after a ByteLevel step.
"""

from collections.abc import Mapping

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.settings import Training
from tokpipe.settings.tokenizers import BYTE_TOKENS
from tokpipe.settings.training import UNIGRAM_UNKNOWN
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.decode.steps import BYTE_NAME
from tokpipe.tokenizer.formats.tokenizer_json import added_token_json, as_content, as_one_step, split_step
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.models.bpe import CHARACTERS, new_tokenizer_json
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.vocabulary import BYTE_PIECES, AddedToken
from tokpipe.training.added_tokens import added_tokens
from tokpipe.training.bpe.numbering import token_bytes
from tokpipe.training.size import room_left
from tokpipe.training.word_split import blaming_the_split, warn_of_splitting, word_split

ASCII = [chr(byte) for byte in range(128)]  # each is an entry, and so needs no piece to fall back on

# Below the sum for the six characters of `<0x80>`, so that no text is ever taken for a byte or for `<unk>`.
_NEVER_MATCHED = -7.0


class UnigramBuilder:
    """Holds all of a tokenizer that is settled before training. Making one refuses settings that give no tokenizer."""

    def __init__(self, settings: Training) -> None:
        self._normalizer = StandardNormalizer(settings.normalize)
        self._split = word_split(settings)
        # The model itself lists `<unk>`, and the other added tokens are numbered on from there.
        self._added = sorted(added_tokens(settings), key=lambda token: token.text != UNIGRAM_UNKNOWN)
        self._added_texts = {token.text for token in self._added}
        for token in self._added:
            _check_spelling(token)
        self.room = room_left(settings, BYTE_TOKENS + len(self._added))  # for learned entries
        with blaming_the_split():
            self.splitter = self._make_splitter()
        warn_of_splitting(settings, self.splitter)

    def is_taken(self, text: str) -> bool:
        """Return whether a text cannot be a learned entry, as an added token has it or it would decode as a byte."""
        return text in self._added_texts or BYTE_NAME.fullmatch(text) is not None

    def build(self, scores: Mapping[str, float], name: str) -> Tokenizer:
        """Return the tokenizer whose ids are the bytes, the learned entries and the added tokens.

        `scores` has the ASCII characters first.
        """
        scored = list(scores.items())
        fallbacks = [(piece, _NEVER_MATCHED) for piece in BYTE_PIECES[len(ASCII) :]]
        entries = [*scored[: len(ASCII)], *fallbacks, *scored[len(ASCII) :]]
        document = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [added_token_json(token) for token in self._numbered(first_id=len(entries))],
            "normalizer": self._normalizer.to_json(),
            "pre_tokenizer": split_step(translate(self._split, "tokenizers")),
            "post_processor": None,
            "decoder": as_one_step("decoder", [{"type": "ByteFallback"}, {"type": "Fuse"}]),
            "model": {
                "type": "Unigram",
                "unk_id": len(entries),
                "byte_fallback": True,
                "vocab": [*entries, (UNIGRAM_UNKNOWN, _NEVER_MATCHED)],
            },
        }
        return Tokenizer(Stored(as_content(document)), name)

    def _numbered(self, first_id: int) -> list[AddedToken]:
        return [token._replace(id=token_id) for token_id, token in enumerate(self._added, first_id)]

    def _make_splitter(self) -> Tokenizer:
        """Return a byte-level tokenizer that cuts text into the same words, as that has the faster kernels for it."""
        content = new_tokenizer_json(
            token_bytes([]),
            np.zeros((0, 3), np.int32),
            added=self._numbered(first_id=BYTE_TOKENS),
            split=self._split,
            normalizers=self._normalizer.names,
        )
        return Tokenizer(Stored(content), "start")


def _check_spelling(token: AddedToken) -> None:
    is_byte = token.text in ASCII or BYTE_NAME.fullmatch(token.text)
    is_byte_to_splitter = token.text in CHARACTERS.values()
    is_also_in_words = len(token.text) == 1 and token.single_word
    if is_byte or is_byte_to_splitter or is_also_in_words:
        raise UsageError(f"Unigram keeps {token.text!r} for spelling other text, so it cannot be added. Leave it out.")
