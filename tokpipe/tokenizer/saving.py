"""The files that a tokenizer is saved as.

Each set of files is in the order to write them: the tokenizer itself, which makes a folder look finished, comes after
its configuration.
"""

import json
from typing import Any

from tokpipe.errors import machine_errors
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import CONFIG_FILE, SAVED_FILES, TOKENIZER_JSON
from tokpipe.tokenizer.models.bpe import bpe_of
from tokpipe.tokenizer.models.bpe.writing import to_tokenizer_json
from tokpipe.tokenizer.vocabulary import Vocabulary

__all__ = [
    "CONFIG_FILE",
    "SAVED_FILES",
    "TOKENIZER_JSON",
    "files_as_given",
    "hugging_face_files",
    "portable_files",
    "same_content",
    "save_to_folder",
]

_TRAINING_RECORD = "training.json"


def files_as_given(engine: Engine) -> dict[str, bytes]:
    """Return the tokenizer in the format that it was loaded from, with a configuration."""
    files = engine.definition.files
    config = _config(engine.vocabulary, for_transformers=TOKENIZER_JSON in files)
    return {CONFIG_FILE: config, **files}


def hugging_face_files(engine: Engine) -> dict[str, bytes]:
    """Return the tokenizer as a tokenizer.json, or as given if tokpipe has no conversion for its kind.

    A conversion that fails raises BadTokenizerError.
    """
    bpe = bpe_of(engine)
    if bpe is None or TOKENIZER_JSON in engine.definition.files:
        return files_as_given(engine)
    return {CONFIG_FILE: _config(engine.vocabulary, for_transformers=True), TOKENIZER_JSON: to_tokenizer_json(bpe)}


def portable_files(engine: Engine) -> dict[str, bytes]:
    """Return the files that most other programs can load: a tokenizer.json if there can be one, else those given."""
    try:
        return hugging_face_files(engine)
    except BadTokenizerError:
        return files_as_given(engine)


def save_to_folder(engine: Engine, folder: Location) -> None:
    """Write the portable files, in place of any other tokenizer that tokpipe has written there."""
    output = Output(folder, Owner.TOKENIZER)
    files = portable_files(engine)
    with machine_errors():
        output.refuse_foreign(files)
        with output.locked():
            is_unchanged = all(same_content(output.root / name, content) for name, content in files.items())
            if not is_unchanged:
                # The training record describes the tokenizer that was there.
                output.remove({_TRAINING_RECORD, *SAVED_FILES} - files.keys())
            output.write(files)


def same_content(path: Location, content: bytes) -> bool:
    """Return whether a file exists and holds exactly this content."""
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _config(vocabulary: Vocabulary, for_transformers: bool) -> bytes:
    """Return the content of tokenizer_config.json."""
    config: dict[str, Any] = {}
    if for_transformers:
        # Under any other class name, transformers puts that class's split rule in place of the file's.
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
        config["clean_up_tokenization_spaces"] = False
    if vocabulary.eos_id is not None:
        config["eos_token"] = vocabulary.eos
    if vocabulary.bos:
        config["bos_token"] = vocabulary.bos
        config["add_bos_token"] = True
    return json.dumps(config, indent=2).encode() + b"\n"
