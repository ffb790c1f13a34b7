"""The files that a tokenizer is saved as.

Each set of files is in the order to write them: the tokenizer itself, which makes a folder look finished, comes after
its configuration.
"""

from typing import Any

from tokpipe.errors import machine_errors
from tokpipe.storage.files import same_content
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner
from tokpipe.tokenizer.describing import Files, Marks, described
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import ID_MAP_FILE, SAVED_FILES, TOKENIZER_JSON
from tokpipe.tokenizer.models.bpe import bpe_of
from tokpipe.tokenizer.models.bpe.writing import to_tokenizer_json


def as_tokenizer_json(engine: Engine) -> Files:
    """Return the tokenizer alone as a tokenizer.json, or as given if tokpipe has no conversion for its kind.

    A conversion that fails raises BadTokenizerError.
    """
    bpe = bpe_of(engine)
    if bpe is None or TOKENIZER_JSON in engine.definition.files:
        return engine.definition.files
    return {TOKENIZER_JSON: to_tokenizer_json(bpe)}


def portable_files(engine: Engine, marks: Marks | None = None) -> Files:
    """Return the files that most other programs can load: a tokenizer.json if there can be one, else those given."""
    return described(engine.definition, _most_portable(engine), marks)


def dataset_files(engine: Engine, marks: Marks, chat_template: Any = None) -> Files:
    """Return the portable files together with those that were given, from which the fingerprint is taken."""
    return described(engine.definition, engine.definition.files | _most_portable(engine), marks, chat_template)


def _most_portable(engine: Engine) -> Files:
    try:
        return as_tokenizer_json(engine)
    except BadTokenizerError:
        return engine.definition.files


def save_to_folder(engine: Engine, folder: Location) -> None:
    """Write the portable files, in place of any other tokenizer that tokpipe has written there."""
    output = Output(folder, Owner.TOKENIZER)
    files = portable_files(engine)
    with machine_errors():
        output.refuse_foreign(files)
        with output.locked():
            is_unchanged = all(same_content(output.root / name, content) for name, content in files.items())
            # The training record and the id map describe the tokenizer that was there.
            stale = [] if is_unchanged else [Owner.TOKENIZER.json_file, ID_MAP_FILE, *SAVED_FILES]
            output.write(files, stale)
