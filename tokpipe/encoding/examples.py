"""What a run on conversations or pairs settles before it starts: its template, its BOS and its EOS."""

from dataclasses import replace
from typing import Any

from tokpipe.chat.conversations import ConversationWriter
from tokpipe.chat.examples import Maker
from tokpipe.chat.stored import DEFAULT
from tokpipe.chat.templates import choose_templates
from tokpipe.log import log
from tokpipe.settings import Encoding
from tokpipe.settings.examples import ASSISTANT_TURNS, DEFAULT_DATE, Examples
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.describing import Marks
from tokpipe.tokenizer.document_marks import bos_id_of, eos_id_of


def make_maker(settings: Examples, tokenizer: Tokenizer, *, allow_special: bool) -> Maker:
    """Return what makes the examples, with the defaults filled in. Refuse a template that cannot be used."""
    templates = choose_templates(settings, tokenizer)
    date = (settings.chat_date or DEFAULT_DATE) if templates.read_the_date else None
    if settings.chat_date and not date:
        log.warning("--chat-date changes nothing, as no template here calls strftime_now. Leave it out.")
    settled = replace(settings, loss=settings.loss or ASSISTANT_TURNS, chat_date=date)
    maker = Maker(settled, templates, tokenizer, allow_special)
    if not maker.writers:
        log.info("Chat template: none. Each completion follows right behind its prompt.")
    else:
        origin = settings.chat_template or f"that of {tokenizer.name}"
        log.info("Chat template: %s%s", origin, f", with the date {date}" if date else "")
    return maker


def marks_to_add(maker: Maker, settings: Encoding) -> Marks:
    """Return the BOS and the EOS that are asked for, but for one that the template has written already."""
    tokenizer = maker.tokenizer
    writer = maker.writers[DEFAULT]
    bos_id = bos_id_of(tokenizer, settings.bos)
    eos_id = None if settings.eos is None else eos_id_of(tokenizer, settings.eos)
    text = _trial_text(writer)
    if bos_id is not None and text.startswith(str(settings.bos)):
        log.info("The chat template writes %s itself, so --bos adds none.", settings.bos)
        bos_id = None
    if eos_id is not None and text.endswith(str(settings.eos)):
        log.info("The chat template writes %s itself, so --eos adds none.", settings.eos)
        eos_id = None
    if settings.eos is None and writer.mask_finder and _end_of_turn(writer) is None:
        log.warning(
            "The chat template ends the last turn with no special token of %s, so a model will not learn to stop. "
            "Check that the two go together, or give --eos TOKEN to end each example with one.",
            tokenizer.name,
        )
    return Marks(bos_id, eos_id)


def about_chat(maker: Maker) -> dict[str, Any]:
    """Return what the manifest stores under `chat`: the templates, and the BOS and the EOS that they write."""
    writer = maker.writers[DEFAULT]
    vocabulary = engine_of(maker.tokenizer).vocabulary
    starts_with_bos = vocabulary.bos and _trial_text(writer).startswith(vocabulary.bos)
    # A model stops at its tokenizer's EOS, so that is to be what ends a turn. But a template that reads it needs it.
    end_of_turn = _end_of_turn(writer)
    has_own_eos = writer.mask_finder and vocabulary.eos and vocabulary.eos in writer.mask_finder.ending
    keeps_eos = end_of_turn is None or has_own_eos or "eos_token" in maker.templates.variables
    return maker.templates._asdict() | {
        "bos_id": vocabulary.bos_id if starts_with_bos else None,
        "eos_id": vocabulary.eos_id if keeps_eos else vocabulary.id_of(str(end_of_turn)),
    }


def _trial_text(writer: ConversationWriter) -> str:
    return writer.trial.rendering.text.strip() if writer.trial else ""


def _end_of_turn(writer: ConversationWriter) -> str | None:
    """Return the last token in the ending of the last turn."""
    tokens = writer.control.pattern.findall(writer.mask_finder.ending) if writer.mask_finder else []
    return tokens[-1] if tokens else None
