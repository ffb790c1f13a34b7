"""The settings of vocab."""

from dataclasses import dataclass

from tokpipe.settings.fields import TOKENIZER, Settings, path, setting, text

_HEADING = "Vocabulary"


@dataclass(frozen=True)
class Searching(Settings):
    """Which entries vocab lists."""

    heading = _HEADING

    search: str | None = setting(text("TEXT"), "List the entries that hold this text, which is no pattern.", None)


@dataclass(frozen=True)
class VocabPaths(Settings):
    """What vocab reads and writes. A Python caller may give objects for these, so its function names them itself."""

    heading = _HEADING

    against: str | None = setting(TOKENIZER, "Compare the entries and their ids with this tokenizer's.", None)
    corpus: tuple[str, ...] | None = setting(
        path("INPUT", many=True), "Count each entry in this text or dataset; repeatable.", None
    )
    output: str | None = setting(
        path("DIR"), "Folder for entries.csv, entries.html and entries.json.", None, short="-o"
    )
