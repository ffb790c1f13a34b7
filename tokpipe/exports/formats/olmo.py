"""OLMo-core's files: bare ids in an .npy file, which has no NumPy header, and its documents in a .csv.gz file.

A loss mask is another .npy file without a header, with a byte for each token.
"""

import csv
import glob
import gzip
import io
import re
from collections.abc import Iterator, Mapping

from tokpipe.exports.formats.base import DataFile, Finished, Format, MakeCompanion, quoted
from tokpipe.text.showing import FORMULA_START

_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


class Olmo(Format):
    """Numbered files of whole documents."""

    file_name = "{split}_{number:05}.npy"
    carries_mask = True
    mask_file_name = "labels_mask_{split}_{number:05}.npy"  # which a pattern for the ids' files must not match
    trainer_stores = ("s3://", "gs://")

    def instructions(self, export: Finished) -> list[str]:
        bos_id, eos_id = export.marks
        # OLMo-core needs both ids. One that is past the vocabulary is in no document.
        vocab_size = export.vocab_size + (eos_id is None)
        end_id = export.vocab_size if eos_id is None else eos_id
        ids = f"eos_token_id={end_id}, pad_token_id={end_id}, bos_token_id={bos_id}"
        files = quoted(f"{glob.escape(export.folder)}/train_*.npy")
        arguments = f"dtype=NumpyDatasetDType.{self.dtype.name}, tokenizer=tokenizer, sequence_length=sequence_length"
        dataset = f"NumpyFSLDatasetConfig.glob({files}, {arguments})"
        if self.has_mask:
            masks = quoted(f"{glob.escape(export.folder)}/labels_mask_train_*.npy")
            # By default it would end a document at each EOS, and so at each turn.
            more = f"label_mask_paths=[{masks}], use_array_if_local=False"
            dataset = f"NumpyPackedFSLDatasetConfig.glob({files}, {more}, {arguments})"
        return [
            "# OLMo-core, with the names of olmo_core.data",
            f"tokenizer = TokenizerConfig(vocab_size={vocab_size}, {ids})",
            f"dataset = {dataset}",
        ]

    def companions(self) -> Mapping[str, MakeCompanion]:
        return {".csv.gz": _document_list}


def _document_list(file: DataFile) -> Iterator[bytes]:
    """Yield a CSV file with each document's start, end, id, source and record, as a gzip member for each batch."""
    for batch in file.batches():
        columns = [
            batch.starts.tolist(),
            batch.ends.tolist(),
            map(_safe_field, batch.rows["id"].to_pylist()),
            map(_safe_field, batch.rows["source"].to_pylist()),
            batch.rows["record"].to_pylist(),
        ]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        yield gzip.compress(text.getvalue().encode(), compresslevel=1, mtime=0)


def _safe_field(field: str) -> str:
    """Escape line breaks, as OLMo-core reads by lines, and mark a formula as text, so that no spreadsheet runs it."""
    field = _LINE_BREAK.sub(_escape, field)
    if re.match(FORMULA_START, field):
        return "'" + field
    return field


def _escape(line_break: re.Match[str]) -> str:
    return line_break[0].encode("unicode_escape").decode()
