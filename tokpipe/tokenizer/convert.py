"""Converting between tokenizer.json and rank files, with a check that the ids stay the same."""

import itertools
import random
from typing import Any, NamedTuple

import numpy as np

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.storage.compression import SUFFIXES
from tokpipe.storage.files import write_new
from tokpipe.storage.locations import Location
from tokpipe.tokenizer.describing import described
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import CONFIG_FILE, RANK_FILE, SIDECAR_SUFFIX, TOKENIZER_JSON
from tokpipe.tokenizer.formats import ranks
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.models.bpe.model import NO_ID, RESULT, ByteLevelBpe, bpe_of, why_not_bpe
from tokpipe.tokenizer.saving import as_tokenizer_json
from tokpipe.tokenizer.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.vocabulary import Vocabulary

_RANK_SIDECAR = RANK_FILE + SIDECAR_SUFFIX
_RANDOM_TEXTS = 20_000
_STRINGS_PER_RANDOM_TEXT = 8
# What split patterns tell apart: kinds of white space, apostrophes, cases, marks, digits and symbols.
_AWKWARD_STRINGS = [
    *"  \n\n\r\t\0\xa0\u3000'/.!_$aeAÉǅ中か\u0301ि1٣²Ⅷ\u200d\u200c\x1c\x85😀",
    "'s",
    "'LL",
    "1234567",
    "\r\n",
    "Word",
    "  ",
]


class _Converted(NamedTuple):
    files: dict[str, bytes]  # under the names that they have in a folder
    tokenizer: Tokenizer  # loaded from those


def convert(source: Tokenizer, target: Location, kind: str) -> dict[str, Any]:
    """Write a tokenizer in the format `hf` or `tiktoken`, and return the command's summary."""
    to_json = kind == "hf"
    try:
        bpe = _require_bpe(source)
        converted = _to_tokenizer_json(source) if to_json else _to_rank_file(source, bpe)
        compared = _compare_ids(source, converted.tokenizer)
    except BadTokenizerError as error:
        format_name = "a tokenizer.json" if to_json else "a rank file"
        raise UsageError(f"{source.name} cannot become {format_name}: it {error}. Use it as it is.") from None
    contents = _place_tokenizer_json(source, converted, target) if to_json else _place_rank_file(converted, target)
    write_new(contents)
    paths = [str(path) for path in contents]
    log.info("Wrote %s. Its ids agree on %s texts.", " and ".join(paths), f"{compared:,}")
    return {"files": paths, "format": kind, "vocab_size": converted.tokenizer.vocab_size, "texts_compared": compared}


def _require_bpe(tokenizer: Tokenizer) -> ByteLevelBpe:
    engine = engine_of(tokenizer)
    bpe = bpe_of(engine)
    if bpe is None:
        raise BadTokenizerError(f"uses {why_not_bpe(engine)}")
    return bpe


def _to_tokenizer_json(source: Tokenizer) -> _Converted:
    engine = engine_of(source)
    files = described(engine.definition, as_tokenizer_json(engine), marks=None)
    return _Converted(files, Tokenizer(Stored(files[TOKENIZER_JSON]), source.name))


def _to_rank_file(source: Tokenizer, bpe: ByteLevelBpe) -> _Converted:
    _check_features(bpe)
    vocabulary = engine_of(source).vocabulary
    content, sidecar = ranks.write(bpe, eos=vocabulary.eos, bos=vocabulary.bos)
    result = Tokenizer(Stored(content, sidecar), source.name)
    _check_merges(bpe, result)
    return _Converted({RANK_FILE: content, _RANK_SIDECAR: sidecar}, result)


def _place_tokenizer_json(source: Tokenizer, converted: _Converted, target: Location) -> dict[Location, bytes]:
    """Return the content for each path to write. The target is a folder unless its name ends in .json."""
    files = converted.files
    if target.suffix != ".json":
        return {target / name: content for name, content in files.items()}
    if target.name == TOKENIZER_JSON:
        return {target.with_name(CONFIG_FILE): files[CONFIG_FILE], target: files[TOKENIZER_JSON]}
    if converted.tokenizer.eos_id != source.eos_id:
        eos = engine_of(source).vocabulary.eos
        log.warning("A lone file cannot name %s as its EOS. Give --eos to encode, or convert to a folder.", eos)
    return {target: files[TOKENIZER_JSON]}


def _place_rank_file(converted: _Converted, target: Location) -> dict[Location, bytes]:
    """Return the content for each path to write. The target is a file unless it is a folder that exists."""
    if target.name.lower().endswith(SUFFIXES):
        raise UsageError(f"{target} would not be compressed. Leave its last suffix out.")
    file = target / RANK_FILE if target.is_dir() else target
    sidecar = file.with_name(file.name + SIDECAR_SUFFIX)
    return {sidecar: converted.files[_RANK_SIDECAR], file: converted.files[RANK_FILE]}


def _check_features(bpe: ByteLevelBpe) -> None:
    """Refuse a tokenizer with features that a rank file has no place for."""
    features = {
        f"normalizes text ({', '.join(bpe.normalizer.names)})": bool(bpe.normalizer.names),
        "puts a space before the text": bpe.pre_tokenizer.prefix_space,
        "splits in several steps, or not by a pattern": not bpe.pre_tokenizer.is_one_pattern,
        "has added tokens that are not special": any(not token.special for token in bpe.added),
        "has added tokens that strip white space": any(token.strips for token in bpe.added),
        "has added tokens that match only as whole words": any(token.single_word for token in bpe.added),
        "lacks tokens for some bytes": NO_ID in bpe.model.byte_ids,
    }
    present = [feature for feature, is_present in features.items() if is_present]
    if present:
        raise BadTokenizerError(", and ".join(present))


def _check_merges(bpe: ByteLevelBpe, result: Tokenizer) -> None:
    """Refuse merges unlike a rank file's, which makes each token from one pair, in the order of the ids."""
    listed = bpe.model.merge_list()
    if (np.diff(listed[:, RESULT]) < 0).any():
        raise BadTokenizerError("has merges whose order is not that of their ids")
    implied = _require_bpe(result).model.merge_list()
    unlisted = set(map(tuple, implied.tolist())) - set(map(tuple, listed.tolist()))
    if unlisted:
        left, right, _ = map(result.token_bytes, min(unlisted))
        raise BadTokenizerError(f"does not merge {left!r} with {right!r}, as a rank file would")


def _compare_ids(source: Tokenizer, result: Tokenizer) -> int:
    """Refuse a result that encodes some text differently. Return the number of texts that were compared."""
    texts = _texts_to_compare(engine_of(source).vocabulary)
    for allow_special in (False, True):
        expected = source.encode_batch(texts, allow_special=allow_special)
        found = result.encode_batch(texts, allow_special=allow_special)
        if expected.equals(found.cast(expected.type)):
            continue
        for text, expected_ids, found_ids in zip(texts, expected.to_pylist(), found.to_pylist(), strict=True):
            if expected_ids != found_ids:
                raise BadTokenizerError(f"would give other ids for {text!r}")
    return len(texts)


def _texts_to_compare(vocabulary: Vocabulary) -> list[str]:
    """Return each entry's own text, every three awkward strings, and seeded random joins of both and special tokens."""
    entries = [entry.decode(errors="ignore") for entry in vocabulary.entries.to_pylist()]
    texts = entries + ["".join(strings) for strings in itertools.product(_AWKWARD_STRINGS, repeat=3)]
    special = list(vocabulary.special) or [""]
    weighted_pools = [entries] * 5 + [_AWKWARD_STRINGS] * 4 + [special]
    rng = random.Random(0)
    for _ in range(_RANDOM_TEXTS):
        strings = [rng.choice(rng.choice(weighted_pools)) for _ in range(_STRINGS_PER_RANDOM_TEXT)]
        texts.append("".join(strings))
    return texts
