"""The models of a tokenizer.json that run on the kernels. Any other runs on Hugging Face's library.

To add one, write its kernel and its module, and list its reader here. The module has a `Model`, and a reader that
returns the tokenizer's `Stages` or raises UnsupportedError. The reader takes the other stages from `normalize`,
`pretokenize` and `decode`. A stage that only this model uses can stand in its module.

The models that work on characters are imported only for a file that has one, so that a short command starts sooner.
"""

from collections.abc import Callable

from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.bpe.reading import read_bpe


def _read_any_bpe(file: TokenizerJson) -> Stages:
    if "merges" not in file.model:
        raise UnsupportedError("the model BPE")
    for option in ("continuing_subword_prefix", "end_of_word_suffix"):
        if file.model.get(option):
            raise UnsupportedError(option)
    is_byte_level = any(step["type"] == "ByteLevel" for step in file.steps("pre_tokenizer"))
    return read_bpe(file) if is_byte_level else _read_character_bpe(file)


def _read_character_bpe(file: TokenizerJson) -> Stages:
    from tokpipe.tokenizer.models.character_bpe import read_character_bpe

    return read_character_bpe(file)


def _read_unigram(file: TokenizerJson) -> Stages:
    from tokpipe.tokenizer.models.unigram import read_unigram

    return read_unigram(file)


def _read_wordpiece(file: TokenizerJson) -> Stages:
    from tokpipe.tokenizer.models.wordpiece import read_wordpiece

    return read_wordpiece(file)


# By the model's `type`.
MODEL_READERS: dict[str, Callable[[TokenizerJson], Stages]] = {
    "BPE": _read_any_bpe,
    "Unigram": _read_unigram,
    "WordPiece": _read_wordpiece,
}
