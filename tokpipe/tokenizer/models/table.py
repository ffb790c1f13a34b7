"""The models of a tokenizer.json that run on the kernels. Any other runs on Hugging Face's library.

To add one, write its kernel and its module, and list its reader here. The module has a `Model`, and a reader that
returns the tokenizer's `Stages` or raises UnsupportedError. The reader takes the other stages from `normalize`,
`pretokenize` and `decode`. A stage that only this model uses can stand in its module.
"""

from collections.abc import Callable

from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.bpe.reading import read_bpe

# By the model's `type`.
MODEL_READERS: dict[str, Callable[[TokenizerJson], Stages]] = {
    "BPE": read_bpe,
}
