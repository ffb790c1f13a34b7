"""What a tokenizer.json must look like before it is read, and the flaws that can be mended without a guess."""

import operator
from typing import Any

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.shapes import Kinds, expect, expect_object, expect_row
from tokpipe.tokenizer.formats.tokenizer_json import FLAGS, SEQUENCE_KEYS, Json, with_all_flags
from tokpipe.tokenizer.models.bpe.merge_list import as_pairs

_SECTIONS: Kinds = {"added_tokens": list, "truncation": dict, "padding": dict}
_MODEL: Kinds = {
    **dict.fromkeys(["type", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"], str),
    **dict.fromkeys(["fuse_unk", "byte_fallback", "ignore_merges"], bool),
    **dict.fromkeys(["unk_id", "max_input_chars_per_word"], int),
    "dropout": float,
    "merges": list,
}
# A key has one kind of value, whichever step it is in.
_STEP: Kinds = {
    **dict.fromkeys(["type", "content", "behavior", "replacement", "prepend", "prepend_scheme", "prefix"], str),
    **dict.fromkeys(["add_prefix_space", "use_regex", "invert", "individual_digits", "split", "cleanup"], bool),
    **dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], bool),
    **dict.fromkeys(["strip_left", "strip_right"], bool),
    **dict.fromkeys(["start", "stop"], int),
    **dict.fromkeys(["pattern", "special_tokens"], dict),
    "precompiled_charsmap": str,
    "single": list,
}


def check_shape(document: Json) -> None:
    """Refuse a value of the wrong kind, by its place. The ids and the merges are checked as they are read."""
    expect_object(document, "", required={"model": dict}, optional=_SECTIONS)
    _check_model(document["model"])
    for number, token in enumerate(document.get("added_tokens") or []):
        expect_object(token, f"added_tokens[{number}]", required={"content": str}, optional=dict.fromkeys(FLAGS, bool))
    for section in SEQUENCE_KEYS:
        if document.get(section) is not None:
            _check_step(document[section], section, place=section)


def mend(document: Json) -> bool:
    """Mend, in place, what Hugging Face's library refuses though its meaning is plain. Return whether there was any."""
    model = document["model"]
    mixes_merges = set(map(type, model.get("merges") or [])) == {str, list}
    if mixes_merges:
        model["merges"] = as_pairs(model["merges"])
    added = document.get("added_tokens") or []
    lacks_flags = any(flag not in token for token in added for flag in FLAGS)
    if lacks_flags:
        document["added_tokens"] = [{"id": 0} | token | with_all_flags(token) for token in added]
    return mixes_merges or lacks_flags


def _check_model(model: Json) -> None:
    expect_object(model, "model", optional=_MODEL)
    is_unigram = model["type"] == "Unigram" if "type" in model else isinstance(model.get("vocab"), list)
    expect_object(model, "model", required={"vocab": list if is_unigram else dict})
    if model.get("type") == "BPE":
        expect_object(model, "model", required={"merges": list})
    if is_unigram:
        _check_scored_entries(model["vocab"])
        unknown_id = model.get("unk_id")
        if unknown_id is not None and not 0 <= unknown_id < len(model["vocab"]):
            raise BadTokenizerError(f"has {unknown_id} as model.unk_id, which is no id of its vocabulary")


def _check_scored_entries(entries: list[Any]) -> None:
    if not _are_scored_entries(entries):  # which is several times as fast as finding the one that is not
        for number, entry in enumerate(entries):
            expect_row(entry, (str, float), f"model.vocab[{number}]")


def _are_scored_entries(entries: list[Any]) -> bool:
    if set(map(type, entries)) != {list} or set(map(len, entries)) != {2}:
        return False
    names = map(operator.itemgetter(0), entries)
    scores = map(operator.itemgetter(1), entries)
    return set(map(type, names)) == {str} and set(map(type, scores)) <= {float, int}


def _check_step(step: Any, section: str, place: str) -> None:
    expect_object(step, place, optional=_STEP)
    if step.get("type") == "Sequence":
        key = SEQUENCE_KEYS[section]
        expect_object(step, place, required={key: list})
        for number, member in enumerate(step[key]):
            _check_step(member, section, f"{place}.{key}[{number}]")
    if step.get("pattern"):
        expect_object(step["pattern"], f"{place}.pattern", optional={"Regex": str, "String": str})
    if "cls" in step:
        expect_row(step["cls"], (str, int), f"{place}.cls")
        expect_row(step.get("sep"), (str, int), f"{place}.sep")
    if step.get("single"):
        _check_template(step, place)


def _check_template(step: Json, place: str) -> None:
    for number, piece in enumerate(step["single"]):
        expect(piece, dict, f"{place}.single[{number}]")
        if "SpecialToken" in piece:
            expect_object(piece["SpecialToken"], f"{place}.single[{number}].SpecialToken", required={"id": str})
    for name, token in (step.get("special_tokens") or {}).items():
        expect_object(token, f"{place}.special_tokens.{name}", required={"ids": list})
