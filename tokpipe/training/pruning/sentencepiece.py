"""Making a tokenizer.json of a SentencePiece model, with the same id for each piece."""

import base64

from tokpipe.tokenizer import Engine
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import SENTENCEPIECE_FILE
from tokpipe.tokenizer.formats.sentencepiece_file import MARK, Kind, SentencePieceFile, parse
from tokpipe.tokenizer.formats.tokenizer_json import Json, added_token_json, as_content, as_one_step
from tokpipe.tokenizer.models.bpe.model import HALVES
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.tokenizer.vocabulary import AddedToken

# Bytes are ordinary entries to tokenizers. They score so much less than any piece, or the text <0x80> would match one.
_BYTE_PENALTY = 1000.0


def from_sentencepiece(engine: Engine) -> bytes:
    """Return the tokenizer.json of a model that runs on the kernels, or raise BadTokenizerError."""
    file = parse(engine.definition.files[SENTENCEPIECE_FILE])
    if file.blank_goes_last or not file.marks_blanks:
        raise BadTokenizerError(f"does not start words with {MARK}")
    if engine.vocabulary.unknown_id is None or len(set(file.pieces)) < len(file.pieces):
        raise BadTokenizerError("has no unknown piece, or has a piece twice")
    assert engine.stages is not None
    model = engine.stages.model
    assert isinstance(model, CharacterBpe | Unigram)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [added_token_json(token) for token in _added_tokens(file)],
        "normalizer": as_one_step("normalizer", _normalizers(file)),
        "pre_tokenizer": None,
        "post_processor": None,
        "decoder": as_one_step("decoder", _decoders(file)),
        "model": _bpe(file, model) if isinstance(model, CharacterBpe) else _unigram(file, model),
    }
    return as_content(document)


def _added_tokens(file: SentencePieceFile) -> list[AddedToken]:
    """Return the control pieces, the unknown one and the user's symbols.

    tokenizers puts the first blank after every added token too, so text with a symbol would not come back as it was.
    Where there is such a blank, the symbols are special, and so are matched only on request.
    """
    symbols = file.ids_of(Kind.USER_DEFINED)
    pieces = file.ids_of(Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)
    added = []
    for piece, piece_id in pieces.items():
        is_text = piece in symbols and not file.adds_blank
        added.append(AddedToken(piece, piece_id, special=not is_text, normalized=is_text))
    return added


def _normalizers(file: SentencePieceFile) -> list[Json]:
    steps: list[Json] = []
    if file.rules:
        steps.append({"type": "Precompiled", "precompiled_charsmap": base64.b64encode(file.rules).decode()})
    if file.squeezes_blanks:
        steps.append({"type": "Strip", "strip_left": True, "strip_right": True})
        steps.append({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})
    if file.adds_blank:
        steps.append({"type": "Prepend", "prepend": MARK})
    steps.append({"type": "Replace", "pattern": {"String": " "}, "content": MARK})
    return steps


def _decoders(file: SentencePieceFile) -> list[Json]:
    steps: list[Json] = [{"type": "Replace", "pattern": {"String": MARK}, "content": " "}]
    if file.falls_back_on_bytes:
        steps.append({"type": "ByteFallback"})
    steps.append({"type": "Fuse"})
    if file.adds_blank:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return steps


def _bpe(file: SentencePieceFile, model: CharacterBpe) -> Json:
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": file.pieces[model.unknown_id],
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": True,
        "byte_fallback": file.falls_back_on_bytes,
        "ignore_merges": False,
        "vocab": file.ids_of(*Kind),
        "merges": [[file.pieces[left], file.pieces[right]] for left, right in model.merges[:, HALVES].tolist()],
    }


def _unigram(file: SentencePieceFile, model: Unigram) -> Json:
    scores = model.scores.copy()
    scores[list(file.ids_of(Kind.BYTE, Kind.UNUSED).values())] = model.unknown_score - _BYTE_PENALTY
    return {
        "type": "Unigram",
        "unk_id": model.unknown_id,
        "vocab": list(zip(file.pieces, scores.tolist(), strict=True)),
        "byte_fallback": file.falls_back_on_bytes,
    }
