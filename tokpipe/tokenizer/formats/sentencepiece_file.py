"""The content of a SentencePiece model's file, which is a protobuf message.

A message is a list of fields. Each has a tag, which is its number above its wire type, and then its value. An integer,
such as a tag or a size, has seven bits a byte, the lowest first, and a high bit if more follow.
"""

import enum
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.vocabulary import BYTE_PIECES

MARK = "▁"  # for a blank

_WIRE_TYPE_BITS = 3
_INTEGER, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5
_FIXED_SIZES = {_EIGHT_BYTES: 8, _FOUR_BYTES: 4}
_LONGEST_INTEGER = 10  # bytes
_LONGEST_PIECE = 7999  # bytes, in sentencepiece too
_DAMAGED = "is cut short or damaged"


def _tag(number: int, wire_type: int) -> int:
    return (number << _WIRE_TYPE_BITS) | wire_type


# The fields of the model.
_PIECE, _TRAINER, _NORMALIZER, _DENORMALIZER = (_tag(number, _SIZED) for number in (1, 2, 3, 5))
# Of a piece.
_TEXT, _SCORE, _KIND = _tag(1, _SIZED), _tag(2, _FOUR_BYTES), _tag(3, _INTEGER)
# Of the trainer's settings.
_ALGORITHM, _BLANK_GOES_LAST, _FALLS_BACK = (_tag(number, _INTEGER) for number in (3, 24, 35))
_UNKNOWN_SURFACE, _BOS, _EOS = (_tag(number, _SIZED) for number in (44, 46, 47))
# Of the normalizer's.
_RULES = _tag(2, _SIZED)
_ADDS_BLANK, _SQUEEZES_BLANKS, _MARKS_BLANKS = (_tag(number, _INTEGER) for number in (3, 4, 5))


class Algorithm(enum.IntEnum):
    UNIGRAM = 1
    BPE = 2
    WORD = 3
    CHAR = 4


class Kind(enum.IntEnum):
    """What a piece is for."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class SentencePieceFile(NamedTuple):
    """A model that has been checked."""

    # By id:
    pieces: list[str]
    scores: list[float]
    kinds: list[int]

    algorithm: Algorithm
    falls_back_on_bytes: bool
    unknown_surface: str  # what the unknown piece is decoded as
    bos: str
    eos: str
    rules: bytes  # the normalizer's, precompiled
    adds_blank: bool
    blank_goes_last: bool
    squeezes_blanks: bool
    marks_blanks: bool
    has_denormalizer: bool

    def ids_of(self, *kinds: Kind) -> dict[str, int]:
        """Return the ids of the pieces of some kinds, by piece."""
        listed = enumerate(zip(self.pieces, self.kinds, strict=True))
        return {piece: piece_id for piece_id, (piece, kind) in listed if kind in kinds}


def parse(content: bytes) -> SentencePieceFile:
    """Read and check a model's file."""
    sections: dict[int, list[bytes]] = {tag: [] for tag in (_PIECE, _TRAINER, _NORMALIZER, _DENORMALIZER)}
    for tag, value in _fields(content):
        if tag in sections:
            sections[tag].append(value)
    # The library would take a file that ends between two pieces for a smaller model.
    if not (sections[_TRAINER] and sections[_NORMALIZER]):
        raise BadTokenizerError(f"{_DAMAGED}: it has pieces, but not SentencePiece's settings after them")
    if len(sections[_PIECE]) > LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has ids past the limit of {LARGEST_VOCABULARY:,}")
    pieces = [dict(_fields(piece)) for piece in sections[_PIECE]]
    trainer, normalizer, denormalizer = (
        dict(_fields(b"".join(sections[tag]))) for tag in (_TRAINER, _NORMALIZER, _DENORMALIZER)
    )
    file = SentencePieceFile(
        pieces=[piece.get(_TEXT, b"").decode() for piece in pieces],
        scores=list(struct.unpack(f"<{len(pieces)}f", b"".join(piece.get(_SCORE, bytes(4)) for piece in pieces))),
        kinds=[piece.get(_KIND, Kind.NORMAL.value) for piece in pieces],
        algorithm=Algorithm(trainer.get(_ALGORITHM, Algorithm.UNIGRAM)),
        falls_back_on_bytes=bool(trainer.get(_FALLS_BACK, False)),
        unknown_surface=trainer.get(_UNKNOWN_SURFACE, " \u2047 ".encode()).decode(),
        bos=trainer.get(_BOS, b"").decode() or "<s>",
        eos=trainer.get(_EOS, b"").decode() or "</s>",
        rules=normalizer.get(_RULES, b""),
        adds_blank=bool(normalizer.get(_ADDS_BLANK, True)),
        blank_goes_last=bool(trainer.get(_BLANK_GOES_LAST, False)),
        squeezes_blanks=bool(normalizer.get(_SQUEEZES_BLANKS, True)),
        marks_blanks=bool(normalizer.get(_MARKS_BLANKS, True)),
        has_denormalizer=bool(denormalizer.get(_RULES)),
    )
    if file.falls_back_on_bytes and "\0" in file.pieces:  # as the library does
        file.kinds[file.pieces.index("\0")] = Kind.UNUSED
    _check_pieces(file)
    return file


def _check_pieces(file: SentencePieceFile) -> None:
    for piece_id, (piece, kind) in enumerate(zip(file.pieces, file.kinds, strict=True)):
        has_nul = "\0" in piece and (piece, kind) != ("\0", Kind.UNUSED)
        if has_nul or not 0 < len(piece.encode()) <= _LONGEST_PIECE or not Kind.NORMAL <= kind <= Kind.BYTE:
            raise BadTokenizerError(f"{_DAMAGED}: piece {piece_id} is empty, too long, of no known kind or has a NUL")
    is_reserved = [kind in (Kind.UNKNOWN, Kind.CONTROL, Kind.BYTE) for kind in file.kinds]
    (commonest, _), times = Counter(zip(file.pieces, is_reserved, strict=True)).most_common(1)[0]
    if times > 1:
        raise BadTokenizerError(f"has the piece {commonest!r} twice")
    unknown_pieces = file.kinds.count(Kind.UNKNOWN)
    if unknown_pieces > 1 or not (unknown_pieces or file.falls_back_on_bytes):
        raise BadTokenizerError(f"has {unknown_pieces} unknown pieces, and needs one")
    byte_pieces = set(BYTE_PIECES) if file.falls_back_on_bytes else set()
    if file.ids_of(Kind.BYTE).keys() != byte_pieces:
        raise BadTokenizerError("must have a piece for each byte if it falls back on bytes, and else for none")


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Yield the tag of each field, with its value as an integer or as bytes."""
    place = 0
    while place < len(message):
        tag, place = _read_integer(message, place)
        wire_type = tag & ((1 << _WIRE_TYPE_BITS) - 1)
        if wire_type in _FIXED_SIZES:
            size = _FIXED_SIZES[wire_type]
        else:
            size, place = _read_integer(message, place)
        if wire_type == _INTEGER:
            yield tag, size
            continue
        if place + size > len(message) or (wire_type != _SIZED and wire_type not in _FIXED_SIZES):
            raise BadTokenizerError(_DAMAGED)
        yield tag, message[place : place + size]
        place += size


def _read_integer(message: bytes, place: int) -> tuple[int, int]:
    """Return an integer and the place after it."""
    value = 0
    shift = 0
    for byte in message[place : place + _LONGEST_INTEGER]:
        value |= (byte & 0x7F) << shift
        shift += 7
        place += 1
        if byte < 0x80:
            return value, place
    raise BadTokenizerError(_DAMAGED)
