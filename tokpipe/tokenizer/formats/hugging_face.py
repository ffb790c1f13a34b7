"""Reading `tokenizer.json`. What the kernels lack goes to Hugging Face's library; nothing is ignored."""

import functools
import hashlib
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.settings.verbs import LARGEST_VOCABULARY
from tokpipe.tokenizer import libraries
from tokpipe.tokenizer.alphabet import CHARACTERS, to_bytes, to_characters
from tokpipe.tokenizer.model import AddedToken, BadTokenizerError, Definition, Model, Spellings, by_id
from tokpipe.tokenizer.pretokenize import splits

FILE = "tokenizer.json"
NORMALIZERS: dict[str, dict[str, Any]] = {
    "nfc": {"type": "NFC"},
    "nfkc": {"type": "NFKC"},
    "lowercase": {"type": "Lowercase"},
    "strip-punctuation": {"type": "Replace", "pattern": {"Regex": r"\p{P}"}, "content": ""},
}
MOST_TRIE_CELLS = 1 << 26  # matching added tokens takes up to a row per byte, and a column per distinct byte

Json = dict[str, Any]


class _LackingError(Exception):
    """Names a feature that the kernels do not implement."""


def read(content: bytes, document: Json) -> Definition:
    model = document["model"]
    if model.get("dropout"):
        raise BadTokenizerError("uses dropout, so its ids are random. Set dropout to null")
    vocab = model["vocab"]
    vocab = {piece: k for k, (piece, _) in enumerate(vocab)} if isinstance(vocab, list) else vocab
    added = _added_tokens(document.get("added_tokens") or [], vocab, len(model["vocab"]))
    outside = {token.text: token.id for token in added if token.text not in vocab}
    names = by_id([*vocab, *outside], [*vocab.values(), *outside.values()], "")
    ours, lacking = None, ""
    try:
        ours = _byte_level(document, vocab, names, added)
        lacking = "a split pattern of its own" if isinstance(ours.split, splits.Pattern) else ""
    except _LackingError as error:
        lacking = str(error)
    spellings = ours.spellings if ours else _spellings(document, names, added)
    special = {token.text: token.id for token in added if token.special}
    unknown = model["unk_id"] if "unk_id" in model else vocab.get(model.get("unk_token"))
    notes = [f"Its {name} setting is ignored: documents keep their length." for name in _set(document, _LENGTHS)]
    if ours and ours.missing_bytes:
        listed = " ".join(f"0x{byte:02X}" for byte in ours.missing_bytes)
        notes.append(f"It has no token for the bytes {listed}. As in Hugging Face, they are dropped.")
    library = (
        functools.partial(libraries.HuggingFace, content, _never_in_text(special, model) - {unknown})
        if lacking
        else None
    )
    definition = Definition({FILE: content}, hashlib.sha256(content).hexdigest(), spellings, special, ours, library)
    return replace(definition, lacking=lacking, bos=_template_bos(document), unknown_id=unknown, notes=notes)


_LENGTHS = ("truncation", "padding")


def _never_in_text(special: dict[str, int], model: Json) -> set[int]:
    """Special tokens, less those that the model needs to spell ordinary text: characters, bytes, words and merges."""
    pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in model.get("merges", ()))
    merged = {name for pair in pairs for name in (*pair, "".join(pair)) if name in special}
    return {k for name, k in special.items() if name not in merged and not re.fullmatch(r"(?s).|<0x\w\w>|▁?\w+", name)}


def _set(table: Json, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if table.get(name)]


def _steps(step: Json | None, key: str) -> list[Json]:
    if step is not None and step["type"] == "Sequence":
        return [inner for member in step[key] for inner in _steps(member, key)]
    return [] if step is None else [step]


def _template_bos(document: Json) -> str | None:
    for step in _steps(document.get("post_processor"), "processors"):
        if "cls" in step:
            return str(step["cls"][0])
        if step.get("single") and "SpecialToken" in step["single"][0]:
            return str(step["single"][0]["SpecialToken"]["id"])
    return None


def _added_tokens(entries: list[Json], vocab: dict[str, int], unused: int) -> tuple[AddedToken, ...]:
    """Hugging Face numbers them itself, whatever the file says."""
    tokens: dict[str, AddedToken] = {}
    for entry in entries:
        text = entry["content"]
        if not text.encode() or text in tokens:
            raise BadTokenizerError(f"has an added token that is empty or listed twice ({text!r})")
        flags = (bool(entry[name]) for name in ("special", "normalized", "lstrip", "rstrip"))
        tokens[text] = AddedToken(text, vocab.get(text, unused), *flags)
        unused += text not in vocab
    return tuple(tokens.values())


def _byte_level(document: Json, vocab: dict[str, int], names: list[str], added: tuple[AddedToken, ...]) -> Model:
    model = document["model"]
    if model.get("type", "BPE") != "BPE" or "merges" not in model:
        raise _LackingError(f"the model {model.get('type') or ('Unigram' if 'unk_id' in model else 'WordPiece')}")
    for option in _set(model, ("continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")):
        raise _LackingError(option)
    split, prefix_space = _split(_steps(document.get("pre_tokenizer"), "pretokenizers"))
    normalizers = tuple(map(_normalizer, _steps(document.get("normalizer"), "normalizers")))
    _check_added(document.get("added_tokens") or [], added)
    byte_ids = np.array([vocab.get(CHARACTERS[byte], -1) for byte in range(256)])
    entries = np.fromiter(vocab.values(), np.int64, len(vocab))
    merges = _merges(model["merges"], vocab, entries)

    # Added tokens, and names outside the byte alphabet, stand for their own text and take no part in merging.
    spellings, foreign = _from_alphabet(names)
    merges = merges[~np.isin(merges[:, 2], foreign)]
    added_ids = np.array([token.id for token in added], int)
    only_added = added_ids[~np.isin(added_ids, np.append(merges[:, 2], byte_ids), kind="table")]
    respelled = {k: to_characters(names[k].encode()) for k in np.union1d(foreign, only_added).tolist()}
    literal = [number for number, name in respelled.items() if name != names[number]]
    merges = merges[~np.isin(merges[:, :2], literal).any(axis=1)]
    if literal:
        spellings, _ = _from_alphabet([respelled.get(k, name) for k, name in enumerate(names)])
    entries = entries[~np.isin(entries, literal) & (np.diff(spellings.offsets)[entries] > 0)]
    whole_pieces = bool(model.get("ignore_merges"))
    ours = Model(split, spellings, entries, byte_ids, merges, added, whole_pieces, normalizers, prefix_space)
    if ours.missing_bytes and model.get("unk_token") is not None:
        raise _LackingError("an unknown token")
    return ours


def _from_alphabet(names: list[str]) -> tuple[Spellings, Any]:
    """Their bytes, and the places of the names that are not in the alphabet."""
    offsets = np.cumsum(np.fromiter(map(len, ["", *names]), np.int64, len(names) + 1))
    data = to_bytes("".join(names))
    foreign = np.unique(np.searchsorted(offsets[1:], np.flatnonzero(data < 0), "right"))
    return Spellings(data.astype(np.uint8), offsets), foreign


def _normalizer(step: Json) -> str:
    for name, known in NORMALIZERS.items():
        if step == known:
            return name
    raise _LackingError(f"the normalizer {step['type']}")


def _check_added(entries: list[Json], added: tuple[AddedToken, ...]) -> None:
    if any(entry["single_word"] for entry in entries):
        raise _LackingError("an added token with single_word")
    if any(token.rstrip for token in added) and any(token.text[0].isspace() for token in added):
        raise _LackingError("added tokens with rstrip beside others of white space")
    spelled = "".join(token.text for token in added).encode()
    if len(spelled) * len(set(spelled)) > MOST_TRIE_CELLS:
        raise _LackingError("very many added tokens")


def _split(steps: list[Json]) -> tuple[splits.Split | splits.Pattern, bool]:
    """The split, and whether a space is put before the text."""
    kinds = [step["type"] for step in steps]
    if kinds[-1:] == ["ByteLevel"]:
        *before, last = steps
        own_pattern, prefix_space = last.get("use_regex", True), bool(last["add_prefix_space"])
        if not before:
            return splits.NAMED["gpt2"] if own_pattern else splits.UNSPLIT, prefix_space
        if prefix_space:
            raise _LackingError("add_prefix_space on every piece")
        if own_pattern and before == [{"type": "Digits", "individual_digits": True}]:
            return splits.SMOLLM, False
        if not own_pattern and all(step["type"] == "Split" and "Regex" in step["pattern"] for step in before):
            patterns = tuple(step["pattern"]["Regex"] for step in before)
            ways = {(step["behavior"], step["invert"]) for step in before}
            isolated = ways == {("Isolated", False)}
            if isolated and tuple(map(splits.escape_breaks, patterns)) == splits.DEEPSEEK_STEPS:
                return splits.DEEPSEEK, False
            if len(before) == 1 and (isolated or ways == {("Removed", True)}):
                return splits.recognise(patterns[0], "tokenizers", keeps_rest=isolated), False
    raise _LackingError(f"the pre-tokenizer {' + '.join(kinds) or 'null'}")


def _merges(entries: list[Any], vocab: dict[str, int], ids: Any) -> Any:
    """`ids` are those of `vocab`. Arrow looks the names up faster than the dict would."""
    if len(entries) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has more merges than the limit of {LARGEST_VOCABULARY:,}")
    kinds = set(map(type, entries))
    if kinds == {str}:
        pairs = pc.split_pattern(pa.array(entries, pa.string()), " ")
    elif kinds <= {list}:  # Arrow would take a string for a list of characters
        pairs = pa.array(entries, pa.list_(pa.string()))
    else:
        raise BadTokenizerError("has merges that are neither all pairs nor all strings")
    if (np.diff(pairs.offsets) != 2).any():
        raise BadTokenizerError("has a merge that is not a pair of tokens")
    names = pa.concat_arrays([pairs.flatten(), pc.binary_join(pairs, "")])
    places = pc.index_in(names, pa.array(list(vocab), pa.string()))
    if places.null_count:
        needed = names.filter(places.is_null())[0].as_py()
        raise BadTokenizerError(f"has a merge that needs {needed!r}, which is not in its vocabulary")
    halves, results = np.split(ids[places.to_numpy()].astype(np.int32), [2 * len(pairs)])
    merges = np.column_stack([halves.reshape(-1, 2), results])
    if "" in vocab and (merges == vocab[""]).any():
        raise BadTokenizerError("has a merge of an empty token")
    return merges


def _spellings(document: Json, names: list[str], added: tuple[AddedToken, ...]) -> Spellings:
    """What each entry stands for, in a tokenizer that the kernels do not run."""
    steps = _steps(document.get("pre_tokenizer"), "pretokenizers") + _steps(document.get("decoder"), "decoders")
    as_added = {token.id for token in added}
    if any(step["type"] == "ByteLevel" for step in steps):
        literal = as_added.union(_from_alphabet(names)[1].tolist())
        respelled = [to_characters(name.encode()) if k in literal else name for k, name in enumerate(names)]
        return _from_alphabet(respelled)[0]
    return Spellings.of([name.encode() if k in as_added else spell_piece(name) for k, name in enumerate(names)])


def spell_piece(piece: str) -> bytes:
    """By SentencePiece's conventions."""
    return bytes.fromhex(piece[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", piece) else piece.replace("▁", " ").encode()
