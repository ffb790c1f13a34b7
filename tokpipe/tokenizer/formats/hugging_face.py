"""Reading a tokenizer.json. If it has anything that the kernels lack, it goes to Hugging Face's library whole."""

import functools
import hashlib
import re

from tokpipe.tokenizer.definition import Definition, Stages
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.formats.post_processor import frame_of
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson
from tokpipe.tokenizer.libraries.hugging_face import HuggingFace
from tokpipe.tokenizer.models.table import MODEL_READERS
from tokpipe.tokenizer.vocabulary import Vocabulary

_ORDINARY_NAME = re.compile(r"(?s).|<0x\w\w>|▁?\w+")  # of a character, a byte or a word


def read(content: bytes, document: Json) -> Definition:
    """Define a tokenizer from a tokenizer.json, given both as it is stored and parsed."""
    if document["model"].get("dropout"):
        raise BadTokenizerError("uses dropout, so its ids are random. Set dropout to null")
    file = TokenizerJson.from_document(document)
    stages: Stages | None
    try:
        stages = _read_stages(file)
        unsupported = stages.pre_tokenizer.unsupported
    except UnsupportedError as error:
        stages = None
        unsupported = str(error)
    vocabulary = Vocabulary(
        entry_bytes=stages.model.entry_bytes if stages else file.entry_bytes(),
        special={token.text: token.id for token in file.added if token.special},
        unknown_id=file.unknown_id,
        bos=_template_bos(file),
    )
    load_library = None
    if unsupported:
        load_library = functools.partial(HuggingFace, content, _never_in_text(vocabulary, file.model))
    return Definition(
        files={TOKENIZER_JSON: content},
        fingerprint=hashlib.sha256(content).hexdigest(),
        vocabulary=vocabulary,
        stages=stages,
        load_library=load_library,
        unsupported=unsupported,
        notes=_notes(document, stages),
    )


def _read_stages(file: TokenizerJson) -> Stages:
    if file.model_type not in MODEL_READERS:
        raise UnsupportedError(f"the model {file.model_type}")
    return MODEL_READERS[file.model_type](file)


def _template_bos(file: TokenizerJson) -> str | None:
    """Return the token that the file's post-processor puts before a text."""
    start = frame_of(file.steps("post_processor")).start
    return start.name if start else None


def _never_in_text(vocabulary: Vocabulary, model: Json) -> set[int]:
    """Return the ids of the special tokens that the model does not need in order to spell ordinary text."""
    in_merges = set()
    for merge in model.get("merges", ()):
        halves = merge.split(" ") if isinstance(merge, str) else merge
        for name in (*halves, "".join(halves)):
            if name in vocabulary.special:
                in_merges.add(name)
    return {
        token_id
        for name, token_id in vocabulary.special.items()
        if name not in in_merges and not _ORDINARY_NAME.fullmatch(name) and token_id != vocabulary.unknown_id
    }


def _notes(document: Json, stages: Stages | None) -> tuple[str, ...]:
    notes = [
        f"Its {setting} setting is ignored: documents keep their length."
        for setting in ("truncation", "padding")
        if document.get(setting)
    ]
    if stages:
        notes += stages.model.notes()
    return tuple(notes)
