"""SentencePiece models, which their own library reads."""

import hashlib

from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import SENTENCEPIECE_FILE
from tokpipe.tokenizer.libraries.sentencepiece import SentencePiece
from tokpipe.tokenizer.vocabulary import EntryBytes, Vocabulary, piece_bytes

# The numbers of the protobuf fields that follow the pieces.
_TRAINER_SETTINGS = 2
_NORMALIZER_SETTINGS = 3
_WIRE_TYPE_BITS = 3  # in a field's first byte, below its number
_LONGEST_VARINT = 10  # bytes


def read(content: bytes) -> Definition:
    """Define a tokenizer from a SentencePiece model."""
    # The library would take a file that ends between two pieces for a smaller model.
    if not {_TRAINER_SETTINGS, _NORMALIZER_SETTINGS} <= _field_numbers(content):
        raise BadTokenizerError("is cut short or damaged: it has pieces, but not SentencePiece's settings after them")
    library = SentencePiece(content)
    vocabulary = Vocabulary(
        entry_bytes=EntryBytes.from_list([piece_bytes(piece) for piece in library.pieces]),
        special=library.special,
        unknown_id=library.unknown_id,
        eos=library.eos,
        bos=library.bos,
    )
    return Definition(
        files={SENTENCEPIECE_FILE: content},
        fingerprint=hashlib.sha256(content).hexdigest(),
        vocabulary=vocabulary,
        load_library=lambda: library,
        unsupported="SentencePiece's model",
    )


def _field_numbers(content: bytes) -> set[int]:
    """Return the numbers of a model's top-level fields. Each is a byte with its number, its size, and its value."""
    numbers = set()
    place = 0
    while place < len(content):
        numbers.add(content[place] >> _WIRE_TYPE_BITS)
        size, value_start = _read_varint(content, place + 1)
        place = value_start + size
    return numbers


def _read_varint(content: bytes, place: int) -> tuple[int, int]:
    """Return a protobuf integer and the place after it. It has seven bits a byte, and a high bit if more follow."""
    value = 0
    shift = 0
    for byte in content[place : place + _LONGEST_VARINT]:
        value |= (byte & 0x7F) << shift
        shift += 7
        place += 1
        if byte < 0x80:
            break
    return value, place
