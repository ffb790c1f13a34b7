"""Choosing the kind of extension for a base, or refusing the base."""

import json
from collections.abc import Sequence

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.file_names import SENTENCEPIECE_FILE, TOKENIZER_JSON
from tokpipe.tokenizer.formats.tokenizer_json import as_content, as_one_step, flat_steps
from tokpipe.tokenizer.models.bpe import ByteLevelBpe, bpe_of, why_not_bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.saving import as_tokenizer_json
from tokpipe.tokenizer.tokenizer import UnknownSplitError
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.adaptation import with_roles_of
from tokpipe.training.extension.byte_level import ByteExtension
from tokpipe.training.extension.characters import CharacterExtension
from tokpipe.training.extension.converting import as_json_tokenizer
from tokpipe.training.extension.extension import Extension
from tokpipe.training.word_split import blaming_the_split

# Puts a blank before a text that has none. After a Split, ByteLevel's own option would put one before each word.
_PREFIX_SPACE_STEP = {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}


def extension_for(base: Tokenizer, settings: Training, added: Sequence[AddedToken]) -> Extension:
    """Return the extension of the tokenizer that --extend names, or refuse one that cannot be extended."""
    engine = engine_of(base)
    if bpe := bpe_of(engine):
        if engine.definition.given_split:
            return ByteExtension(_as_published(str(settings.extend), base), base, added)
        start = _with_split(base, bpe, settings.split) if settings.split else base
        return ByteExtension(base, start, added)
    model = _character_model(base)
    _refuse_byte_level_settings(base, settings)
    start = as_json_tokenizer(base, model) if SENTENCEPIECE_FILE in engine.definition.files else base
    return CharacterExtension(base, start, added)


def _character_model(base: Tokenizer) -> CharacterBpe:
    """Return the model of a base that is not byte-level BPE, or refuse the base."""
    engine = engine_of(base)
    if engine.stages is None:
        raise UsageError(
            f"--extend needs BPE that runs on the kernels, and {base.name} uses {why_not_bpe(engine)}. "
            "Choose another base, or train a new tokenizer."
        )
    if not isinstance(engine.stages.model, CharacterBpe):
        raise UsageError(
            f"--extend needs BPE, and {base.name} uses {why_not_bpe(engine)}, in which a new entry would compete "
            "with the old ones instead of joining them. Choose a BPE base, or train a new tokenizer."
        )
    return engine.stages.model


def _refuse_byte_level_settings(base: Tokenizer, settings: Training) -> None:
    flags = {"--split": bool(settings.split), "--no-whole-characters": not settings.whole_characters}
    for flag, is_given in flags.items():
        if is_given:
            raise UsageError(f"{flag} is for byte-level BPE, and {base.name} is BPE over characters. Leave it out.")


def _as_published(path: str, with_split: Tokenizer) -> Tokenizer:
    """Return a rank file with its own split, if that is known: the tokens before are those that its model has seen."""
    try:
        published = Tokenizer.load(path)
    except UnknownSplitError:
        return with_split
    if published.vocab_size == with_split.vocab_size:
        return published
    log.warning(
        "With --split, %s lacks its special tokens, and new entries take their ids. To keep them, leave --split out, "
        "or extend the folder that `tokpipe convert --format hf` makes of it.",
        with_split.name,
    )
    return with_split


def _with_split(base: Tokenizer, bpe: ByteLevelBpe, split: str) -> Tokenizer:
    """Return a byte-level tokenizer with another split in place of its own."""
    document = json.loads(as_tokenizer_json(engine_of(base))[TOKENIZER_JSON])
    steps = flat_steps("pre_tokenizer", ByteLevel(splits.choose(split, "tokenizers")).to_json())
    if bpe.pre_tokenizer.prefix_space:
        steps.insert(0, _PREFIX_SPACE_STEP)
    document["pre_tokenizer"] = as_one_step("pre_tokenizer", steps)
    with blaming_the_split():
        return Tokenizer(with_roles_of(base, as_content(document)), base.name)
