"""From a run's settings to the recipe of the dataset that it is to make."""

import shlex
from typing import TYPE_CHECKING

from tokpipe.dataset.layout import version_for
from tokpipe.dataset.manifest import Manifest
from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Corpus, Encoding
from tokpipe.settings.recipe import recipe_of
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.describing import Marks
from tokpipe.tokenizer.document_marks import bos_id_of, eos_id_of
from tokpipe.tokenizer.vocabulary import known_eos

if TYPE_CHECKING:
    from tokpipe.chat.examples import Maker


def wanted_manifest(corpus: Corpus, tokenizer: Tokenizer, settings: Encoding, maker: "Maker | None") -> Manifest:
    """Return the manifest of a new dataset under these settings, with no units yet."""
    chat = {}
    if maker and maker.writers:
        from tokpipe.encoding.examples import about_chat, marks_to_add  # with Jinja, which plain text does not need

        marks = marks_to_add(maker, settings)
        chat = about_chat(maker)
    else:
        _check_eos_and_bos(tokenizer, settings, is_pretraining=maker is None)
        marks = Marks(eos_id=eos_id_of(tokenizer, settings.eos), bos_id=bos_id_of(tokenizer, settings.bos))
    recipe = {
        "tokenizer": tokenizer.fingerprint,
        "eos_id": marks.eos_id,
        "bos_id": marks.bos_id,
        **recipe_of(settings, corpus),
        **(maker.recipe if maker else {}),
    }
    vocabulary = engine_of(tokenizer).vocabulary
    if marks.tokens or not chat:
        log.info("EOS: %s. BOS: %s", vocabulary.shown(marks.eos_id), vocabulary.shown(marks.bos_id))
    about_tokenizer = {
        "name": tokenizer.name,
        "fingerprint": tokenizer.fingerprint,
        "vocab_size": tokenizer.vocab_size,
        "dtype": tokenizer.dtype.name,
    }
    return Manifest(
        stored_recipe=recipe,
        tokenizer=about_tokenizer,
        version=version_for(recipe),
        input_rules=corpus.input_rules,
        exclude=sorted(set(corpus.exclude)),
        chat=chat,
    )


def _check_eos_and_bos(tokenizer: Tokenizer, settings: Encoding, is_pretraining: bool) -> None:
    """Where the settings name no EOS or BOS, refuse to guess, and warn if the default is unlikely to be meant."""
    vocabulary = engine_of(tokenizer).vocabulary
    if settings.eos is None and tokenizer.eos_id is None:
        lacking = f" (it lacks {vocabulary.eos!r}, which its configuration names)" if vocabulary.eos else ""
        raise UsageError(
            f"No EOS token can be identified in {tokenizer.name}{lacking}. Give --eos TOKEN, or --eos none."
        )
    end_of_text = known_eos(vocabulary.special)
    if is_pretraining and settings.eos is None and end_of_text and not known_eos([str(vocabulary.eos)]):
        log.warning(
            "Each document will end in %s, the EOS of %s, which in a chat model ends a turn. For pretraining text, "
            "give --eos %s; to keep it, give --eos %s",
            vocabulary.eos,
            tokenizer.name,
            shlex.quote(end_of_text),
            shlex.quote(str(vocabulary.eos)),
        )
    if settings.bos is None and vocabulary.bos:
        log.warning(
            "%s is meant to start each text with %s, and this run adds no BOS. Give --bos with it, or --bos none.",
            tokenizer.name,
            vocabulary.bos,
        )
