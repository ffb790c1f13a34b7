"""Defining a tokenizer from a SentencePiece model. What the kernels lack goes to its own library."""

import functools
import hashlib
from dataclasses import replace

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import NOT_FOUND, WordCounter, values_of
from tokpipe.kernels.word_encode.tokens import NO_ID
from tokpipe.tokenizer.decode.sentencepiece import SentencePieceDecoder
from tokpipe.tokenizer.definition import Definition, Stages
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.file_names import SENTENCEPIECE_FILE
from tokpipe.tokenizer.formats.sentencepiece_file import MARK, Algorithm, Kind, SentencePieceFile, parse
from tokpipe.tokenizer.libraries.sentencepiece import SentencePiece
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import UNKNOWN_PENALTY, Unigram
from tokpipe.tokenizer.models.word_stages import check_size
from tokpipe.tokenizer.models.words import byte_ids_of
from tokpipe.tokenizer.normalize.base import Normalizers
from tokpipe.tokenizer.normalize.characters import BlankMarker
from tokpipe.tokenizer.normalize.precompiled import NO_RULES, Rules, SentencePieceNormalizer
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.pretokenize.chain import Chain
from tokpipe.tokenizer.pretokenize.steps import Step
from tokpipe.tokenizer.stretches import as_words, character_numbers
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes, Vocabulary, piece_bytes

_SYMBOL_SCORE_PER_BYTE = 0.1  # after the first, of a user's symbol in a Unigram model


def read(content: bytes) -> Definition:
    """Define a tokenizer from a SentencePiece model. Its control pieces are its special tokens."""
    file = parse(content)
    special = file.ids_of(Kind.CONTROL)
    vocabulary = Vocabulary(
        entry_bytes=EntryBytes.from_list([piece_bytes(piece) for piece in file.pieces]),
        special=special,
        unknown_id=next(iter(file.ids_of(Kind.UNKNOWN).values()), None),
        eos=file.eos if file.eos in special else None,
        bos=file.bos if file.bos in special else None,
    )
    definition = Definition({SENTENCEPIECE_FILE: content}, hashlib.sha256(content).hexdigest(), vocabulary)
    try:
        return replace(definition, stages=_read_stages(file, vocabulary))
    except UnsupportedError as error:
        return replace(definition, load_library=functools.partial(SentencePiece, content), unsupported=str(error))


def _read_stages(file: SentencePieceFile, vocabulary: Vocabulary) -> Stages:
    readers = {Algorithm.UNIGRAM: _read_unigram, Algorithm.BPE: _read_bpe}
    if file.algorithm not in readers:
        raise UnsupportedError(f"SentencePiece's {file.algorithm.name.lower()} model")
    if file.has_denormalizer:
        raise UnsupportedError("a denormalizer")
    check_size(vocabulary.entry_bytes)
    added = tuple(AddedToken(piece, piece_id) for piece, piece_id in vocabulary.special.items())
    model = readers[file.algorithm](file, vocabulary)
    return Stages(added, Normalizers(()), Chain(_read_steps(file)), model, SentencePieceDecoder(file))


def _read_steps(file: SentencePieceFile) -> list[Step]:
    steps: list[Step] = []
    if file.rules or file.squeezes_blanks or file.blank_goes_last:
        normalizer = SentencePieceNormalizer(
            rules=Rules.parse(file.rules) if file.rules else NO_RULES,
            symbols=list(file.ids_of(Kind.USER_DEFINED)),
            squeezes_blanks=file.squeezes_blanks,
            adds_blank=file.adds_blank,
            blank_goes_last=file.blank_goes_last,
            marks_blanks=file.marks_blanks,
        )
        steps.append(normalizer)
    elif file.adds_blank:
        steps.append(Prefix(" "))
    if file.marks_blanks:
        steps.append(BlankMarker(MARK))
    return steps


def _read_unigram(file: SentencePieceFile, vocabulary: Vocabulary) -> Unigram:
    scores = np.array(file.scores, np.float32)
    lowest = scores[np.array(file.kinds) == Kind.NORMAL].min(initial=np.finfo(np.float32).max)
    for symbol, piece_id in file.ids_of(Kind.USER_DEFINED).items():
        scores[piece_id] = _SYMBOL_SCORE_PER_BYTE * (len(symbol.encode()) - 1)
    return Unigram(
        entry_bytes=vocabulary.entry_bytes,
        vocab=file.ids_of(Kind.NORMAL, Kind.USER_DEFINED),
        scores=scores.astype(np.float64),
        unknown_id=NO_ID if vocabulary.unknown_id is None else vocabulary.unknown_id,
        unknown_score=float(lowest - np.float32(UNKNOWN_PENALTY)),
        byte_ids=byte_ids_of(file.ids_of(Kind.BYTE), file.falls_back_on_bytes),
        as_sentencepiece=True,
    )


def _read_bpe(file: SentencePieceFile, vocabulary: Vocabulary) -> CharacterBpe:
    """Any two pieces that spell a third may join, the highest score first."""
    frozen = file.ids_of(Kind.USER_DEFINED)
    vocab = file.ids_of(Kind.NORMAL, Kind.UNUSED)
    vocab.pop("\0", None)
    merges = _possible_merges(vocab, frozen)
    if np.isin(merges, list(file.ids_of(Kind.UNUSED).values())).any():
        raise UnsupportedError("merges that lead through unused pieces")

    # The library compares the scores' bits, so that zero ranks before minus zero.
    bits = np.array(file.scores, np.float32).view(np.int32).astype(np.int64)
    order_keys = np.where(bits < 0, bits & 0x7FFFFFFF, -1 - bits)
    _, ranks = np.unique(order_keys[merges[:, -1]], return_inverse=True)
    order = np.argsort(ranks, kind="stable")
    return CharacterBpe(
        entry_bytes=vocabulary.entry_bytes,
        vocab=file.ids_of(Kind.NORMAL, Kind.USER_DEFINED),
        merges=merges[order],
        ranks=ranks[order],
        byte_ids=byte_ids_of(file.ids_of(Kind.BYTE), file.falls_back_on_bytes),
        unknown_id=NO_ID if vocabulary.unknown_id is None else vocabulary.unknown_id,
        fuses_unknown=True,
        frozen=frozen,
    )


def _possible_merges(vocab: dict[str, int], frozen: dict[str, int]) -> Array:
    """Return a row of left id, right id and resulting id for each way to cut a piece into two."""
    # The library also merges a character that is no piece. Such a character gets an id past all, to be noticed.
    foreign_id = max(vocab.values(), default=0) + 1
    foreign = dict.fromkeys(set("".join(vocab)) - vocab.keys() - frozen.keys(), foreign_id)
    halves = WordCounter()
    halves.add(as_words(vocab | foreign, (vocab | foreign).values()))

    text, bounds, ids = as_words(vocab, vocab.values())
    starts_character = np.diff(character_numbers(text[: bounds[-1]]), prepend=-1) > 0
    starts_character[bounds[:-1]] = False
    seams = np.flatnonzero(starts_character)
    pieces = np.searchsorted(bounds, seams) - 1
    lefts, rights = np.empty((2, len(seams)), np.int64)
    values_of(halves.index(), text, bounds[pieces], seams, lefts)
    values_of(halves.index(), text, seams, bounds[pieces + 1], rights)
    merges: Array = np.column_stack([lefts, rights, ids[pieces]])[(lefts != NOT_FOUND) & (rights != NOT_FOUND)]
    if (merges == foreign_id).any():
        raise UnsupportedError("merges of characters that are no pieces")
    return merges
