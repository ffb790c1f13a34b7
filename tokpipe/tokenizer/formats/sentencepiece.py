"""SentencePiece models, which their own library reads."""

import hashlib

from tokpipe.tokenizer import libraries
from tokpipe.tokenizer.formats.hugging_face import spell_piece
from tokpipe.tokenizer.model import Definition, Spellings

FILE = "tokenizer.model"


def read(content: bytes) -> Definition:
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
