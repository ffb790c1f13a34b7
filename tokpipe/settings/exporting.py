"""The settings of export and trace."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import Settings, definitions, flag_name, setting
from tokpipe.settings.kinds import FLAG, SEED, SHARE, WEIGHTS, Kind, choice, integer, path, text

# The export formats, each with the settings that it takes beyond those that all take.
FORMAT_SETTINGS = {
    "megatron": ("file_tokens",),
    "nanogpt": (),
    "llmc": ("file_tokens",),
    "datatrove": ("file_tokens", "tokenizer_name"),
    "olmo": ("file_tokens",),
    "packed": ("file_tokens", "length", "pack", "too_long", "pad"),
    "hf": ("file_tokens",),
}
BEST_FIT = "best-fit"
CUT = "cut"  # as the value of --too-long
LANG_COLUMN = "lang"
FILE_TOKENS = 100_000_000  # by default, in a format that has several files
MOST_TOKENS = 1 << 62

_COUNT = re.compile(r"(?P<number>\d+(?:\.\d+)?(?:e\+?\d\d?)?) ?(?P<suffix>[kmbt]?)")
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}


def _parse_token_count(value: Any) -> int:
    match = _COUNT.fullmatch(str(value).lower().replace("_", ""))
    if match:
        count = int(Decimal(match["number"]) * _MULTIPLES[match["suffix"]])
        if 0 < count < MOST_TOKENS:
            return count
    raise ValueError("a number of tokens such as 5000, 100M or 2.5B")


TOKEN_COUNT = Kind("N", _parse_token_count)


@dataclass(frozen=True)
class Exporting(Settings):
    """The settings of export."""

    heading = "Export"

    format: str = setting(choice(*FORMAT_SETTINGS), "What to write.")
    validation: float = setting(SHARE, "Share of documents to hold out, by a hash of their text.", 0)
    validation_per_dataset: bool = setting(
        FLAG, "Also write each dataset's share of those as a split of its own.", False, only_if_used=True
    )
    shuffle: int | None = setting(Kind("SEED", SEED.parse), "Shuffle all documents, with this seed.", None)
    where: str | None = setting(
        text("SQL"), "Take only the documents that meet this condition.", None, only_if_used=True
    )
    dedup: bool = setting(FLAG, "Take only the first of each identical text.", False, only_if_used=True)
    # A recipe holds the names of these folders, not their paths.
    after: tuple[str, ...] = setting(
        path("EXPORT", many=True), "Leave out the documents of this export; repeatable.", (), only_if_used=True
    )
    only_lang: tuple[str, ...] = setting(text("LABEL", many=True), "Take only this language; repeatable.", ())
    mix: tuple[tuple[str, float], ...] = setting(
        WEIGHTS, "Take these languages, or the groups of --by, with tokens in these ratios.", ()
    )
    by: str = setting(text("lang|dataset|COLUMN"), "What --mix weighs.", LANG_COLUMN, only_if_used=True)
    tokens: int | None = setting(TOKEN_COUNT, "Training tokens in all; documents are repeated if need be.", None)
    seed: int = setting(SEED, "Seed that draws documents for --mix and --tokens, and orders best-fit rows.", 0)
    length: int | None = setting(integer(1, 1 << 26), "Tokens in a packed row.", None)
    pack: str = setting(
        choice("stream", BEST_FIT),
        "best-fit splits no document that fits in a packed row.",
        "stream",
        only_if_used=True,
    )
    too_long: str | None = setting(
        choice("drop", CUT),
        "What best-fit does with a conversation or pair that is longer than a row. Default: drop, with a warning.",
        None,
        only_if_used=True,
    )
    pad: str | None = setting(
        text("TOKEN|none"), "Fills short packed rows; none drops a stream's last row. Default: EOS.", None
    )
    file_tokens: int | None = setting(
        TOKEN_COUNT, f"Tokens in a file, where there are several. Default: {FILE_TOKENS // 10**6}M.", None
    )
    tokenizer_name: str | None = setting(text("NAME"), "For datatrove's metadata. Default: the copy's path.", None)
    overwrite: bool = setting(
        FLAG, "Replace the export if it is damaged, or the tokenizer or a setting has changed.", False, in_recipe=False
    )

    def check(self) -> None:
        if self.only_lang and self.mix and self.by == LANG_COLUMN:
            raise UsageError("--only-lang and --mix both choose languages. Give one of them.")
        if self.validation_per_dataset and not self.validation:
            raise UsageError("--validation-per-dataset needs --validation, the share to hold out.")
        if self.too_long and self.pack != BEST_FIT:
            raise UsageError("--too-long needs --format packed with --pack best-fit. Give those, or leave it out.")
        self._check_format()

    def _check_format(self) -> None:
        taken = FORMAT_SETTINGS[self.format]
        if "length" in taken and not self.length:
            raise UsageError(f"--format {self.format} needs --length, the tokens in a row.")
        for definition in definitions(Exporting):
            name = definition.name
            is_particular = any(name in names for names in FORMAT_SETTINGS.values())
            if is_particular and name not in taken and getattr(self, name) != definition.default:
                raise UsageError(f"{flag_name(name)} does not apply to --format {self.format}. Leave it out.")


@dataclass(frozen=True)
class Tracing(Settings):
    """The settings of trace."""

    heading = "What to find"

    id: str | None = setting(text("ID"), "A document's id.", None)
    offset: int | None = setting(integer(0, MOST_TOKENS), "A token's place, from 0.", None)

    def check(self) -> None:
        if (self.id is None) == (self.offset is None):
            raise UsageError("Give either --id or --offset.")
