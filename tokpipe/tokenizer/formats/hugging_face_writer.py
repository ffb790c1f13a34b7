"""Writing a byte-level BPE model as `tokenizer.json`."""

import json
from typing import Any

from numpy.typing import NDArray

from tokpipe.tokenizer.alphabet import to_characters
from tokpipe.tokenizer.formats.hugging_face import NORMALIZERS
from tokpipe.tokenizer.model import AddedToken, BadTokenizerError, Model
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.dialects import translate


def write(model: Model, merges: NDArray[Any]) -> bytes:
    spelled, offsets = to_characters(model.spellings.data.tobytes()), model.spellings.offsets.tolist()
    added = {token.id: token.text for token in model.added}
    merged = {*merges[:, 2].tolist(), *model.byte_ids.tolist()}
    names = {k: spelled[offsets[k] : offsets[k + 1]] for k in model.entries.tolist() if k in merged or k not in added}
    vocab = {name: number for number, name in names.items()}
    for number, text in added.items():  # Hugging Face would renumber one that the vocabulary does not list
        if vocab.setdefault(text, number) != number:
            raise BadTokenizerError(f"would hold {text!r} both as a learned and as an added token")
    normalizers = [NORMALIZERS[name] for name in model.normalizers]
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": list(map(added_entry, sorted(model.added, key=lambda token: token.id))),
        "normalizer": _sequence(normalizers, "normalizers"),
        "pre_tokenizer": _sequence(_pre_tokenizers(model), "pretokenizers"),
        "post_processor": _byte_level(),
        "decoder": _byte_level(),
        "model": {
            "type": "BPE",
            **dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix")),
            **dict.fromkeys(("fuse_unk", "byte_fallback"), False),
            "ignore_merges": model.whole_pieces,
            "vocab": dict(sorted(vocab.items(), key=lambda entry: entry[1])),
            "merges": [[names[left], names[right]] for left, right, _ in merges.tolist()],
        },
    }
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def added_entry(token: AddedToken) -> dict[str, Any]:
    options = {name: getattr(token, name) for name in ("lstrip", "rstrip", "normalized", "special")}
    return {"id": token.id, "content": token.text, "single_word": False, **options}


def _sequence(steps: list[dict[str, Any]], key: str) -> dict[str, Any] | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def _byte_level(own_pattern: bool = False, prefix_space: bool = False) -> dict[str, Any]:
    return {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": own_pattern}


def split_step(pattern: str, keeps_rest: bool = True) -> dict[str, Any]:
    behavior = "Isolated" if keeps_rest else "Removed"
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": not keeps_rest}


def _pre_tokenizers(model: Model) -> list[dict[str, Any]]:
    split = model.split
    if split in (splits.NAMED["gpt2"], splits.UNSPLIT):
        return [_byte_level(split != splits.UNSPLIT, model.prefix_space)]
    if split == splits.SMOLLM:
        return [{"type": "Digits", "individual_digits": True}, _byte_level(own_pattern=True)]
    if split == splits.DEEPSEEK:
        return [*map(split_step, splits.DEEPSEEK_STEPS), _byte_level()]
    return [
        split_step(translate(split, "tokenizers"), isinstance(split, splits.Split) or split.keeps_rest),
        _byte_level(),
    ]
