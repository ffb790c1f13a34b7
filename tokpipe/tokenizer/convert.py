"""Converting between tokenizer.json and rank files, with proof that the ids stay the same."""

import itertools
import random
from typing import Any

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.storage.compression import SUFFIXES
from tokpipe.storage.locations import Location
from tokpipe.storage.output import write_new
from tokpipe.tokenizer.formats import hugging_face, ranks
from tokpipe.tokenizer.loading import CONFIG, Stored
from tokpipe.tokenizer.model import BadTokenizerError, Model
from tokpipe.tokenizer.models.bpe.encoder import merge_list
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.tokenizer import Tokenizer

JOINS = 20_000
_ATOMS = [
    *"  \n\n\r\t\0\xa0\u3000'/.!_$aeAÉǅ中か\u0301ि1٣²Ⅷ\u200d\u200c\x1c\x85😀",
    "'s",
    "'LL",
    "1234567",
    "\r\n",
    "Word",
    "  ",
]


def convert(source: Tokenizer, target: Location, kind: str) -> dict[str, Any]:
    model = source._definition.model
    try:
        if model is None:
            raise BadTokenizerError(f"uses {source._definition.lacking}")
        if kind == "hf":
            files = source._hugging_face_files()
            result = Tokenizer(Stored(files[hugging_face.FILE]), source.name)
        else:
            _check_features(model)
            content, sidecar = ranks.write(model, source._eos, source._bos)
            result = Tokenizer(Stored(content, sidecar), source.name)
            _check_merges(model, result)
        probes = _compare(source, result)
    except BadTokenizerError as error:
        name = "a tokenizer.json" if kind == "hf" else "a rank file"
        raise UsageError(f"{source.name} cannot become {name}: it {error}. Use it as it is.") from None
    if kind == "tiktoken":
        if target.name.lower().endswith(SUFFIXES):
            raise UsageError(f"{target} would not be compressed. Leave its last suffix out.")
        file = target / ranks.FILE if target.is_dir() else target
        paths = {file.with_name(file.name + ranks.SIDECAR): sidecar, file: content}
    elif target.suffix == ".json":
        companion = {target.with_name(CONFIG): files[CONFIG]} if target.name == hugging_face.FILE else {}
        if not companion and result.eos_id != source.eos_id:
            log.warning(
                "A lone file cannot name %s as its EOS. Give --eos to encode, or convert to a folder.", source._eos
            )
        paths = companion | {target: files[hugging_face.FILE]}
    else:
        paths = {target / name: content for name, content in files.items()}
    write_new(paths)
    log.info("Wrote %s. Its ids agree on %s texts.", " and ".join(map(str, paths)), f"{probes:,}")
    return {"files": list(map(str, paths)), "format": kind, "vocab_size": result.vocab_size, "texts_compared": probes}


def _check_features(model: Model) -> None:
    lacking = {
        f"normalizes text ({', '.join(model.normalizers)})": model.normalizers,
        "puts a space before the text": model.prefix_space,
        "splits in several steps, or not at all": model.split in (splits.SMOLLM, splits.DEEPSEEK, splits.UNSPLIT),
        "has added tokens that are not special": any(not token.special for token in model.added),
        "has added tokens that strip white space": any(token.lstrip or token.rstrip for token in model.added),
        "lacks tokens for some bytes": (model.byte_ids < 0).any(),
    }
    if found := [feature for feature, present in lacking.items() if present]:
        raise BadTokenizerError(", and ".join(found))


def _check_merges(model: Model, result: Tokenizer) -> None:
    """A rank file makes each token from one pair, in the order of the ids. The list must do the same."""
    assert result._definition.model
    listed = merge_list(model)
    if (np.diff(listed[:, 2]) < 0).any():
        raise BadTokenizerError("has merges whose order is not that of their ids")
    if unlisted := set(map(tuple, merge_list(result._definition.model).tolist())) - set(map(tuple, listed.tolist())):
        left, right, _ = map(result.token_bytes, min(unlisted))
        raise BadTokenizerError(f"does not merge {left!r} with {right!r}, as a rank file would")


def _compare(source: Tokenizer, result: Tokenizer) -> int:
    """On every token's own text, on awkward strings, and on seeded joins of both."""
    tokens = [token.decode(errors="ignore") for token in source._spellings.to_pylist()]
    rng, special = random.Random(0), list(source._definition.special) or [""]
    texts = tokens + ["".join(atoms) for atoms in itertools.product(_ATOMS, repeat=3)]
    pools = [tokens] * 5 + [_ATOMS] * 4 + [special]
    texts += ("".join(rng.choice(rng.choice(pools)) for _ in range(8)) for _ in range(JOINS))
    for allow_special in (False, True):
        old, new = (one.encode_batch(texts, allow_special=allow_special) for one in (source, result))
        if not old.equals(new.cast(old.type)):
            text = next(text for text, a, b in zip(texts, old.to_pylist(), new.to_pylist(), strict=True) if a != b)
            raise BadTokenizerError(f"would give other ids for {text!r}")
    return len(texts)
