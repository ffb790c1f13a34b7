"""The decoder of a SentencePiece model."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.decode.base import Decoder
from tokpipe.tokenizer.formats.sentencepiece_file import MARK, Kind, SentencePieceFile
from tokpipe.tokenizer.vocabulary import Vocabulary

_BAD_BYTE = re.compile("[\udc80-\udcff]")  # as the error handler `surrogateescape` has it


@dataclass(frozen=True, eq=False)
class SentencePieceDecoder(Decoder):
    """Decodes as sentencepiece does between the control pieces, and spells those out."""

    file: SentencePieceFile

    def decode(self, ids: NDArray[np.int64], vocabulary: Vocabulary) -> str:
        file = self.file
        texts: list[str] = []
        is_at_start = True
        for kind, run in itertools.groupby(ids.tolist(), file.kinds.__getitem__):
            pieces = list(map(file.pieces.__getitem__, run))
            if kind == Kind.CONTROL:
                text = "".join(pieces)
            elif kind == Kind.UNKNOWN:
                text = file.unknown_surface * len(pieces)
            elif kind == Kind.BYTE:
                content = bytes(int(piece[3:5], 16) for piece in pieces)
                text = _BAD_BYTE.sub("\ufffd", content.decode(errors="surrogateescape"))
            else:
                text = "".join(self._without_added_blank(pieces) if is_at_start else pieces).replace(MARK, " ")
            texts.append(text)
            still_drops_blanks = is_at_start and not text and (file.squeezes_blanks or kind == Kind.UNKNOWN)
            is_at_start = kind == Kind.CONTROL or still_drops_blanks
        return "".join(texts)

    def _without_added_blank(self, pieces: list[str]) -> list[str]:
        """Return the first pieces of a text without the blank that encoding puts before it."""
        if self.file.squeezes_blanks:
            pieces = list(itertools.dropwhile(MARK.__eq__, pieces))
        if pieces and (self.file.squeezes_blanks or self.file.adds_blank):
            pieces[0] = pieces[0].removeprefix(MARK)
        return pieces
