"""The files that a tokenizer is saved as."""

from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.loading import CONFIG as CONFIG_FILE
from tokpipe.tokenizer.loading import SAVED as SAVED_FILES
from tokpipe.tokenizer.tokenizer import same_content

__all__ = ["CONFIG_FILE", "SAVED_FILES", "TOKENIZER_JSON", "same_content"]
TOKENIZER_JSON = "tokenizer.json"


def files_as_given(engine: Engine) -> dict[str, bytes]:
    return dict(engine.old._files())


def hugging_face_files(engine: Engine) -> dict[str, bytes]:
    return dict(engine.old._hugging_face_files())


def portable_files(engine: Engine) -> dict[str, bytes]:
    return dict(engine.old._portable_files())
