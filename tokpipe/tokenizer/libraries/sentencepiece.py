"""Running a SentencePiece model on sentencepiece."""

import itertools
import re
from collections.abc import Sequence

from tokpipe.extras import require
from tokpipe.tokenizer.libraries.base import Library, loading_with

_MATCHES_NOTHING = "(?!)"


class SentencePiece(Library):
    """A SentencePiece model. Its control pieces are its special tokens, which the library itself never matches."""

    def __init__(self, content: bytes) -> None:
        module = require("sentencepiece", "sentencepiece", "A SentencePiece model")
        self.name = f"sentencepiece {module.__version__}"
        with loading_with(self.name):
            self._processor = module.SentencePieceProcessor(model_proto=content)
            self.pieces: list[str] = self._processor.id_to_piece(list(range(self._processor.get_piece_size())))
        self.special = {
            piece: piece_id for piece_id, piece in enumerate(self.pieces) if self._processor.is_control(piece_id)
        }
        longest_first = sorted(self.special, key=len, reverse=True)
        any_special = "|".join(map(re.escape, longest_first)) or _MATCHES_NOTHING
        self._special_pattern = re.compile(f"({any_special})")

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        if not allow_special:
            return list(self._processor.encode(text))
        ids: list[int] = []
        # Segments and special tokens take turns.
        for place, segment_or_token in enumerate(self._special_pattern.split(text)):
            if place % 2:
                ids.append(self.special[segment_or_token])
            else:
                ids += self._processor.encode(segment_or_token)
        return ids

    def decode(self, ids: list[int]) -> str:
        special_ids = set(self.special.values())
        texts: list[str] = []
        for is_special, run in itertools.groupby(ids, lambda piece_id: piece_id in special_ids):
            if is_special:  # the library would leave these out
                texts += [self.pieces[piece_id] for piece_id in run]
            else:
                texts.append(self._processor.decode(list(run)))
        return "".join(texts)
