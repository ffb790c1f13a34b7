"""Reading a tokenizer.json. If it has anything that the kernels lack, it goes to Hugging Face's library whole."""

import functools
import hashlib
import json
import re

import numpy as np

from tokpipe.tokenizer.definition import Definition, Stages, Trimming
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.file_names import TOKENIZER_JSON
from tokpipe.tokenizer.formats.post_processor import frame_of
from tokpipe.tokenizer.formats.scores import as_tokenizers_reads
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson
from tokpipe.tokenizer.libraries.hugging_face import HuggingFace
from tokpipe.tokenizer.models.table import MODEL_READERS
from tokpipe.tokenizer.vocabulary import Vocabulary

_ORDINARY_NAME = re.compile(r"(?s).|<0x\w\w>|▁?\w+")  # of a character, a byte or a word


def read(content: bytes, document: Json) -> Definition:
    """Define a tokenizer from a tokenizer.json, given both as it is stored and parsed."""
    if document["model"].get("dropout"):
        raise BadTokenizerError("uses dropout, so its ids are random. Set dropout to null")
    if isinstance(document["model"]["vocab"], list):  # Unigram's, with scores
        document = json.loads(content, parse_float=as_tokenizers_reads)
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
    never_in_text = _never_in_text(vocabulary, file, None if unsupported else stages)
    return Definition(
        files={TOKENIZER_JSON: content},
        fingerprint=hashlib.sha256(content).hexdigest(),
        vocabulary=vocabulary,
        stages=stages,
        load_library=functools.partial(HuggingFace, content, never_in_text) if unsupported else None,
        unsupported=unsupported,
        notes=_notes(document, stages),
        never_in_text=frozenset(never_in_text),
        added_names=frozenset(token.text for token in file.added),
        trimming=_trimming(file),
    )


def _read_stages(file: TokenizerJson) -> Stages:
    if file.model_type not in MODEL_READERS:
        raise UnsupportedError(f"the model {file.model_type}")
    return MODEL_READERS[file.model_type](file)


def _template_bos(file: TokenizerJson) -> str | None:
    """Return the token that the file's post-processor puts before a text."""
    start = frame_of(file.steps("post_processor")).start
    return start.name if start else None


def _trimming(file: TokenizerJson) -> Trimming | None:
    for step in file.steps("post_processor"):
        if step["type"] in ("ByteLevel", "RobertaProcessing") and step.get("trim_offsets"):
            return Trimming(file.names, keeps_first_blank=bool(step.get("add_prefix_space")))
    return None


def _never_in_text(vocabulary: Vocabulary, file: TokenizerJson, stages: Stages | None) -> set[int]:
    """Return the ids of the model's special tokens that it does not need in order to spell ordinary text."""
    unusual = {
        token_id
        for name, token_id in vocabulary.special.items()
        if name in file.vocab and not _ORDINARY_NAME.fullmatch(name) and token_id != vocabulary.unknown_id
    }
    merges = stages.model.merge_list() if stages and unusual else None
    if merges is not None:
        return unusual.difference(merges[np.isin(merges, list(unusual), kind="table")].tolist())
    for merge in file.model.get("merges", ()) if unusual else ():
        halves = merge.split(" ") if isinstance(merge, str) else merge
        unusual.difference_update(vocabulary.special.get(name) for name in (*halves, "".join(halves)))
    return unusual


def _notes(document: Json, stages: Stages | None) -> tuple[str, ...]:
    notes = [
        f"Its {setting} setting is ignored: documents keep their length."
        for setting in ("truncation", "padding")
        if document.get(setting)
    ]
    if stages:
        notes += stages.model.notes()
    return tuple(notes)
