"""nanoGPT's train.bin and val.bin: bare ids of 16 bits."""

from tokpipe.errors import UsageError
from tokpipe.exports.formats.base import NARROW_DTYPE, Format, Request


class NanoGpt(Format):
    """One file for each split, in which only a BOS or an EOS tells the documents apart."""

    file_name = "{split}.bin"
    hint = "--dataset={folder}"
    file_tokens = None
    trainer_needs_validation = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if self.dtype != NARROW_DTYPE:
            raise UsageError(
                f"nanogpt holds ids up to 65,535, and {request.tokenizer.name}'s go up to "
                f"{request.tokenizer.vocab_size - 1:,}. Export as llmc, or encode with a smaller vocabulary."
            )
        if request.bos_id is None and request.eos_id is None:
            raise UsageError("nanogpt needs a token between documents. Encode with --eos.")
