"""Writing a SentencePiece BPE model as a tokenizer.json with the same ids, which is the file that gets extended."""

import base64

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.configuration import LISTED_TOKENS, listed_tokens, token_text
from tokpipe.tokenizer.file_names import SENTENCEPIECE_FILE
from tokpipe.tokenizer.formats.sentencepiece_file import MARK, Kind, SentencePieceFile, parse
from tokpipe.tokenizer.formats.tokenizer_json import Json, added_token_json, as_content, as_one_step, with_all_flags
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.adaptation import with_roles_of
from tokpipe.training.extension import leading_mark

_SQUEEZE_BLANKS = [
    {"type": "Replace", "pattern": {"Regex": r"\A +| +\z"}, "content": ""},
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
]
_RUNS_TO_COMPARE = 70  # characters at most
_REMEDY = "Give the model's tokenizer.json instead."


def as_json_tokenizer(base: Tokenizer, model: CharacterBpe) -> Tokenizer:
    """Return a SentencePiece model as a tokenizer.json, or refuse it if that would give other ids."""
    definition = engine_of(base).definition
    file = parse(definition.files[SENTENCEPIECE_FILE])
    if file.blank_goes_last or not file.marks_blanks:
        raise UsageError(
            f"{base.name} does not mark a blank by ▁ before the next word, so its entries cannot be changed. {_REMEDY}"
        )
    listed = listed_tokens(definition.configuration)
    configured = {token_text(token) for token in listed.values() if isinstance(token, dict) and token.get("special")}
    special = file.ids_of(Kind.UNKNOWN, Kind.CONTROL)
    special |= {piece: piece_id for piece, piece_id in model.frozen.items() if piece in configured}
    symbols = {piece: piece_id for piece, piece_id in model.frozen.items() if piece not in special}
    added = [AddedToken(piece, piece_id) for piece, piece_id in special.items()]
    added += [AddedToken(piece, piece_id, special=False, normalized=True) for piece, piece_id in symbols.items()]

    document = _document(file, model, sorted(added, key=lambda token: token.id))
    if symbols:
        document = leading_mark.with_words(document, list(symbols))
    stored = with_roles_of(base, as_content(document))
    if listed:  # transformers would put the flags that it has in place of the file's
        by_id = {str(token["id"]): with_all_flags(token) for token in document["added_tokens"]}
        stored = stored._replace(configuration=definition.configuration | {LISTED_TOKENS: by_id})
    converted = Tokenizer(stored, base.name)
    _compare_ids(base, converted, file)
    if file.rules:
        log.warning(
            "%s becomes a tokenizer.json, which applies its normalization rules a grapheme at a time. "
            "A letter with several combining marks may get other ids than sentencepiece gives it.",
            base.name,
        )
    return converted


def _document(file: SentencePieceFile, model: CharacterBpe, added: list[AddedToken]) -> Json:
    decoders: list[Json] = [
        {"type": "Replace", "pattern": {"String": MARK}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    if file.adds_blank:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [added_token_json(token) for token in added],
        "normalizer": as_one_step("normalizer", _normalizers(file)),
        "pre_tokenizer": None,
        "post_processor": None,  # saving enters the BOS
        "decoder": as_one_step("decoder", decoders),
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": next(iter(file.ids_of(Kind.UNKNOWN)), None),
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": True,
            "byte_fallback": file.falls_back_on_bytes,
            "ignore_merges": False,
            "vocab": {piece: piece_id for piece_id, piece in enumerate(file.pieces)},
            "merges": _merges(file.pieces, model),
        },
    }


def _normalizers(file: SentencePieceFile) -> list[Json]:
    steps: list[Json] = []
    if file.rules:
        steps.append({"type": "Precompiled", "precompiled_charsmap": base64.b64encode(file.rules).decode()})
    if file.squeezes_blanks:
        steps += _SQUEEZE_BLANKS
    if file.adds_blank:
        steps.append(leading_mark.PREPEND)
    return [*steps, leading_mark.MARK_BLANKS]


def _merges(pieces: list[str], model: CharacterBpe) -> list[tuple[str, str]]:
    """Return the merges in an order without ties.

    Of equal scores sentencepiece takes the leftmost pair, so a run of blanks grows from its start. It does so too if
    the merge with the longer left half comes first.
    """
    pairs = [(pieces[left], pieces[right]) for left, right, _ in model.merges.tolist()]
    keys = [(rank, -len(left)) for rank, (left, _) in zip(model.ranks.tolist(), pairs, strict=True)]
    return [pair for _, pair in sorted(zip(keys, pairs, strict=True))]


def _compare_ids(base: Tokenizer, converted: Tokenizer, file: SentencePieceFile) -> None:
    """Refuse a conversion that gives other ids for some piece's text, or for a run of one character."""
    pieces = [piece.replace(MARK, " ") for piece in file.ids_of(Kind.NORMAL)]
    repeated = sorted({piece[0] for piece in pieces if len(piece) > 1 and len(set(piece)) == 1})
    runs = [f"a{character * size}b" for character in repeated for size in range(_RUNS_TO_COMPARE)]
    texts = [piece for piece in pieces if piece.isascii() or not file.rules] + runs
    expected = base.encode_batch(texts).to_pylist()
    found = converted.encode_batch(texts).to_pylist()
    for text, expected_ids, found_ids in zip(texts, expected, found, strict=True):
        if expected_ids != found_ids:
            raise UsageError(f"As a tokenizer.json, {base.name} would give other ids for {text!r}. {_REMEDY}")
