"""datatrove's files, which nanotron reads: bare ids in a .ds file, with a .ds.index and a .ds.metadata beside it."""

from collections.abc import Iterator, Mapping

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.errors import UsageError
from tokpipe.exports.formats.base import DataFile, Finished, Format, MakeCompanion, Request, quoted
from tokpipe.exports.split_names import TRAIN
from tokpipe.storage.locations import full_path

_METADATA_SEPARATORS = "|\n\r"
_METRIC_PREFIXES = ("", "k", "M", "G", "T")


class Datatrove(Format):
    """A folder for each split, with numbered files of whole documents."""

    file_name = "{split}/{number:05}.ds"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.tokenizer_name = request.settings.tokenizer_name or full_path(request.folder / TOKENIZER)
        if any(separator in self.tokenizer_name for separator in _METADATA_SEPARATORS):
            raise UsageError("datatrove's metadata cannot hold a name with | or a line break. Give --tokenizer-name.")

    def instructions(self, export: Finished) -> list[str]:
        name = quoted(str(self.tokenizer_name))
        lines = [
            "# nanotron, in a data stage's dataset. Left to itself, it would count no added token in vocab_size.",
            f"dataset_folder: {quoted(export.path(TRAIN))}",
            f"tokenizer_name: {name}",
            f"token_size_in_bytes: {self.dtype.itemsize}",
            f"vocab_size: {export.vocab_size}",
            "# The model_config needs that vocab_size too. Under tokenizer:",
            f"tokenizer_name_or_path: {name}",
        ]
        if self.tokenizer_name != export.path(TOKENIZER) and export.marks.eos_id is not None:
            lines.append(
                f"# nanotron finds the ends of documents by that tokenizer's eos_token, so its id must be "
                f"{export.marks.eos_id}, as in {export.path(TOKENIZER)}."
            )
        return lines

    def companions(self) -> Mapping[str, MakeCompanion]:
        return {".ds.index": _document_ends, ".ds.metadata": self._metadata}

    def _metadata(self, file: DataFile) -> Iterator[bytes]:
        lines = [f"{self.tokenizer_name}|{self.dtype.itemsize}", str(file.tokens), _readable_count(file.tokens)]
        yield "\n".join(lines).encode(errors="surrogateescape")


def _document_ends(file: DataFile) -> Iterator[bytes]:
    for batch in file.batches():
        yield batch.ends.astype("<u8").tobytes()


def _readable_count(tokens: int) -> str:
    """Spell a number of tokens to three digits: 1,234,567 is "1.23 MT"."""
    rounded = int(float(f"{tokens:.3g}"))  # first, as 999,600 is "1 MT"
    digits = len(str(rounded))
    power = min((digits - 1) // 3, len(_METRIC_PREFIXES) - 1)
    return f"{rounded / 1000**power:.3g} {_METRIC_PREFIXES[power]}T"
