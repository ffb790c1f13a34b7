"""The settings of vocab."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.corpus import Corpus
from tokpipe.settings.fields import Settings, flag_name, setting, values_for
from tokpipe.settings.kinds import TOKENIZER, path, text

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


def optional_corpus(paths: Sequence[str], values: Mapping[str, Any]) -> Corpus | None:
    """Return the corpus that vocab is given. Without one, refuse the settings for reading it."""
    if paths or values.get("input_list"):
        return Corpus.pick({**values, "paths": paths})
    if unused := list(values_for(Corpus, values)):
        raise UsageError(
            f"{flag_name(unused[0])} says how to read a corpus, and none is given. Name one with --corpus."
        )
    return None
