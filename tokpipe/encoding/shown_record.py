"""One record as encode would make it an example, for the show verb."""

from typing import Any

import pyarrow as pa

from tokpipe.chat.masks import encode_examples
from tokpipe.corpus.batches import with_example
from tokpipe.corpus.chunks import BadRecordError
from tokpipe.corpus.formats.field_names import FieldNames, wanted_fields
from tokpipe.corpus.formats.json_values import decoder_for, document_of
from tokpipe.corpus.sign_warnings import example_warnings
from tokpipe.corpus.signs import Sign, add_signs
from tokpipe.encoding.examples import make_maker
from tokpipe.errors import InputError
from tokpipe.log import log
from tokpipe.settings.corpus import STDIN, of_examples
from tokpipe.settings.examples import ALL_TOKENS, Examples
from tokpipe.text.decoding import without_mark
from tokpipe.tokenizer import Tokenizer, engine_of

_SOURCE = "the text"


def encode_record(text: str, settings: Examples, tokenizer: Tokenizer, *, allow_special: bool) -> dict[str, Any]:
    """Return the ids and the loss mask of a record in JSON. A conversation may be given as its list of messages."""
    maker = make_maker(settings, tokenizer, allow_special=allow_special)
    fields = wanted_fields(of_examples({"paths": STDIN}, maker))
    record = _parse(text, fields)
    if settings.chat and isinstance(record, list):
        record = {settings.chat: record}
    try:
        document = with_example(document_of(record, fields, may_have_surrogates=True), maker)
    except BadRecordError as error:
        document = error
    if isinstance(document, BadRecordError):
        raise InputError(f"The record makes no example: {document}.")
    assert document.example is not None
    signs: dict[str, Sign] = {}
    add_signs(signs, [Sign(kind, _SOURCE) for kind in document.example.signs])
    for warning in example_warnings(signs, examples=1):
        log.warning("%s", warning)

    masked = encode_examples(engine_of(tokenizer), pa.array([document.text], pa.large_string()), [document.example])
    eos_id = None if maker.writers else tokenizer.eos_id
    masked = masked.with_marks(None, eos_id, trains_all=settings.loss == ALL_TOKENS)
    return {"ids": masked.ids.tolist(), "loss_mask": masked.mask.tolist()}


def _parse(text: str, fields: FieldNames) -> Any:
    try:
        return decoder_for(fields).decode(without_mark(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The text is not one record in JSON ({error}). Give one line of the corpus.") from None
