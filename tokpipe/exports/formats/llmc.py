"""llm.c's data files: a header, then bare ids, with the separating token in front of each document."""

import contextlib
import glob
import shlex
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tokpipe.dataset.parquet.writer import Writable
from tokpipe.errors import UsageError
from tokpipe.exports.excerpts import FlatColumns
from tokpipe.exports.formats.base import NARROW_DTYPE, Finished, Format, Request, WriteBatch, read_bare_ids
from tokpipe.exports.split_names import TRAIN, VAL
from tokpipe.tokenizer.describing import NO_MARKS, Marks

HEADER_BYTES = 1024
MOST_FILE_TOKENS = 2**31 - 1  # the header counts them in an int32
NARROW_MAGIC = 20240520
NARROW_VERSION = 1
WIDE_MAGIC = 20240801
WIDE_VERSION = 7
GPT2_VOCAB_SIZE = 50_257  # the most that its C programs take
LLAMA3_VOCAB_SIZE = 128_256


class LlmC(Format):
    """Numbered files that are cut at any token."""

    file_name = "{split}_{number:05}.bin"
    documents_straddle_files = True
    trainer_needs_validation = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.marks == NO_MARKS:
            raise UsageError("llmc needs a token between documents. Encode with --eos.")
        if self.file_tokens and self.file_tokens > MOST_FILE_TOKENS:
            raise UsageError(f"An llmc file holds at most {MOST_FILE_TOKENS:,} tokens. Lower --file-tokens.")
        self._moves_eos = request.added.bos_id is None and request.added.eos_id is not None

    def instructions(self, export: Finished) -> list[str]:
        size = export.vocab_size
        flags = {TRAIN: "--input_bin", VAL: "--input_val_bin"}
        if size <= GPT2_VOCAB_SIZE:
            lines = ["# llm.c's train_gpt2cu"]
            flags = {TRAIN: "-i", VAL: "-j"}
        elif self.dtype == NARROW_DTYPE:
            lines = [
                f"# llm.c's C programs take at most {GPT2_VOCAB_SIZE:,} entries, so only train_gpt2.py reads this.",
                f"# Set vocab_size={size} in its GPTConfig.",
            ]
        else:
            lines = ["# llm.c's C programs take only uint16, so only train_llama3.py reads this."]
            if size > LLAMA3_VOCAB_SIZE:
                lines.append(f"# Set vocab_size={size} in its LlamaConfig.")
        for split, flag in flags.items():
            if export.files[split]:
                lines.append(f"{flag} {shlex.quote(f'{glob.escape(export.folder)}/{split}_*.bin')}")
        return lines

    @classmethod
    def stored_marks(cls, bos_id: int | None, eos_id: int | None) -> Marks:
        return Marks(eos_id, None) if bos_id is None else Marks(bos_id, eos_id)

    def rearrange(self, columns: FlatColumns) -> FlatColumns:
        """Move each EOS that encoding added in front of its document, unless a BOS stands there."""
        if not self._moves_eos:
            return columns
        # Every document ends in the same EOS, so it may as well start with that of the document before.
        return {name: np.roll(values, 1) for name, values in columns.items()}

    @contextlib.contextmanager
    def writer(self, file: Writable, tokens: int) -> Iterator[WriteBatch]:
        file.write(self._header(tokens))
        with super().writer(file, tokens) as write:
            yield write

    def _header(self, tokens: int) -> bytes:
        if self.dtype == NARROW_DTYPE:
            fields = struct.pack("<3i", NARROW_MAGIC, NARROW_VERSION, tokens)
        else:
            fields = struct.pack("<3i", WIDE_MAGIC, WIDE_VERSION, tokens)
        return fields.ljust(HEADER_BYTES, b"\0")

    @classmethod
    def read_ids(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return read_bare_ids(file, start, stop, dtype, header_bytes=HEADER_BYTES)
