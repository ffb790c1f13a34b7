"""SentencePiece models, which their own library reads."""

import hashlib

from tokpipe.tokenizer import libraries
from tokpipe.tokenizer.formats.hugging_face import spell_piece
from tokpipe.tokenizer.model import BadTokenizerError, Definition, Spellings

FILE = "tokenizer.model"
TRAINER, NORMALIZER = 2, 3


def _has_settings(content: bytes) -> bool:
    """The library takes a file that ends between two pieces for a smaller model. Each protobuf field has its size."""
    place, fields = 0, set()
    while place < len(content):
        fields.add(content[place] >> 3)
        size = shift = 0
        while (place := place + 1) < len(content) and shift < 64:
            size, shift = size | (content[place] & 0x7F) << shift, shift + 7
            if content[place] < 0x80:
                break
        place += 1 + size
    return {TRAINER, NORMALIZER} <= fields


def read(content: bytes) -> Definition:
    if not _has_settings(content):
        raise BadTokenizerError("is cut short or damaged: it has pieces, but not SentencePiece's settings after them")
    library = libraries.SentencePiece(content)
    model, pieces = library.processor, library.pieces
    return Definition(
        {FILE: content},
        hashlib.sha256(content).hexdigest(),
        Spellings.of(list(map(spell_piece, pieces))),
        library.special,
        library=lambda: library,
        lacking="SentencePiece's model",
        eos=pieces[model.eos_id()] if model.eos_id() >= 0 else None,
        bos=pieces[model.bos_id()] if model.bos_id() >= 0 else None,
        unknown_id=model.unk_id(),
    )
