"""The settings of export and trace."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import FLAG, SHARE, WEIGHTS, Kind, Settings, choice, integer, path, setting, text
from tokpipe.settings.verbs import SEED


def _count(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\+?\d\d?)?) ?([kmbt]?)", str(value).lower().replace("_", ""))
    count = int(Decimal(match[1]) * 1000 ** " kmbt".index(match[2] or " ")) if match else 0
    if not 0 < count < 1 << 62:
        raise ValueError("a number of tokens such as 5000, 100M or 2.5B")
    return count


COUNT = Kind("N", _count)


@dataclass(frozen=True)
class ExportSource(Settings):
    dataset: str | None = setting(path("DATASET"), "Default: the one that the job encodes.", None)


@dataclass(frozen=True)
class Exporting(Settings):
    format: str = setting(choice("megatron", "nanogpt", "llmc", "datatrove", "olmo", "packed"), "What to write.")
    validation: float = setting(SHARE, "Share of documents to hold out, by a hash of their text.", 0)
    shuffle: int | None = setting(Kind("SEED", SEED.parse), "Shuffle all documents, with this seed.", None)
    only_lang: tuple[str, ...] = setting(text("LABEL", many=True), "Take only this language; repeatable.", ())
    mix: tuple[tuple[str, float], ...] = setting(WEIGHTS, "Take these languages, with tokens in these ratios.", ())
    tokens: int | None = setting(COUNT, "Training tokens in all; documents are repeated if need be.", None)
    seed: int = setting(SEED, "Seed that draws documents for --mix and --tokens.", 0)
    length: int | None = setting(integer(1, 1 << 26), "Tokens in a packed row.", None)
    pad: str | None = setting(text("TOKEN|none"), "Fills the last packed row; none drops it. Default: EOS.", None)
    file_tokens: int | None = setting(COUNT, "Tokens in a file, where there are several. Default: 100M.", None)
    tokenizer_name: str | None = setting(text("NAME"), "For datatrove's metadata. Default: the copy's path.", None)
    overwrite: bool = setting(
        FLAG, "Replace the export if the tokenizer or a setting has changed.", False, in_recipe=False
    )

    def check(self) -> None:
        if self.only_lang and self.mix:
            raise UsageError("--only-lang and --mix both choose languages. Give one of them.")
        if self.format == "packed" and not self.length:
            raise UsageError("--format packed needs --length, the tokens in a row.")
        unused = {
            "--length": self.length and self.format != "packed",
            "--pad": self.pad and self.format != "packed",
            "--file-tokens": self.file_tokens and self.format == "nanogpt",
            "--tokenizer-name": self.tokenizer_name and self.format != "datatrove",
        }
        for flag in filter(unused.__getitem__, unused):
            raise UsageError(f"{flag} does not apply to --format {self.format}. Leave it out.")


@dataclass(frozen=True)
class Tracing(Settings):
    id: str | None = setting(text("ID"), "A document's id.", None)
    offset: int | None = setting(integer(0, 1 << 62), "A token's place, from 0.", None)

    def check(self) -> None:
        if (self.id is None) == (self.offset is None):
            raise UsageError("Give either --id or --offset.")
