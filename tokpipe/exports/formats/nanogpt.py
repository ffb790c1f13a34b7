"""nanoGPT's train.bin and val.bin: bare ids of 16 bits."""

import math
import shlex

from tokpipe.errors import UsageError
from tokpipe.exports.formats.base import NARROW_DTYPE, Finished, Format, Request
from tokpipe.tokenizer.describing import NO_MARKS

DEFAULT_VOCAB_SIZE = 50_304  # in train.py
_VOCAB_MULTIPLE = 64  # which suits a GPU


class NanoGpt(Format):
    """One file for each split, in which only a BOS or an EOS tells the documents apart."""

    file_name = "{split}.bin"
    file_tokens = None
    trainer_needs_validation = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if self.dtype != NARROW_DTYPE:
            raise UsageError(
                f"nanogpt holds ids up to 65,535, and {request.tokenizer.name}'s go up to "
                f"{request.tokenizer.vocab_size - 1:,}. Export as llmc, or encode with a smaller vocabulary."
            )
        if request.marks == NO_MARKS:
            raise UsageError("nanogpt needs a token between documents. Encode with --eos.")

    def instructions(self, export: Finished) -> list[str]:
        lines = ["# nanoGPT's train.py", f"--dataset={shlex.quote(export.folder)}"]
        if export.vocab_size > DEFAULT_VOCAB_SIZE:
            size = math.ceil(export.vocab_size / _VOCAB_MULTIPLE) * _VOCAB_MULTIPLE
            lines.append(f"# No flag sets its vocab_size, so replace {DEFAULT_VOCAB_SIZE} in train.py with {size}.")
        return lines
