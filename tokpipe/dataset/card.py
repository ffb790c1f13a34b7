"""The README.md beside Parquet files: a dataset card, whose front matter tells Hugging Face's `datasets` the rows.

Users add a licence and the like to a card before they upload it. So it ends in a hash of itself, and only one that is
still as it was written is ever replaced or removed.
"""

import hashlib
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokpipe.log import log
from tokpipe.storage.locations import Location, is_taken
from tokpipe.storage.output import Output
from tokpipe.text.showing import visible
from tokpipe.tokenizer.describing import Marks
from tokpipe.tokenizer.vocabulary import Vocabulary

CARD = "README.md"

_MOST_LISTED_FILES = 1000  # `datasets` looks each one up by itself, so more are given as a pattern
_FILE_NUMBER = re.compile(r"[\d-]+")
_MOST_LANGUAGES = 500
_SEAL = "\n<!-- Written by tokpipe, which leaves this file alone once it is edited. {} -->\n"


class Totals(NamedTuple):
    """How much a split or a language has."""

    documents: int
    tokens: int


@dataclass(frozen=True)
class Card:
    """What a card says."""

    about: str  # a paragraph of Markdown on what a row is
    files: Mapping[str, Sequence[str]]  # by the name that `datasets` has for a split
    digest: str  # of the files' content
    splits: Mapping[str, Totals]
    languages: Mapping[str, Totals]
    tokenizer_name: str
    vocabulary: Vocabulary
    marks: Marks
    command: Sequence[str]

    def text(self) -> str:
        lines = [
            "---",
            "tags:",
            "- tokpipe",
            "configs:",
            *self._config(),
            "---",
            "",
            "# Tokenized text",
            "",
            self.about,
            "",
            f"- Tokenizer: {_code(self.tokenizer_name)}, with {self.vocabulary.size:,} entries, in `tokenizer/`",
            f"- Before each document: {self._token(self.marks.bos_id)}",
            f"- After each document: {self._token(self.marks.eos_id)}",
            "",
            *_table("Split", self.splits),
            "",
            *_table("Language", self.languages),
            "",
            "It was made by this command:",
            "",
            f"    {visible(shlex.join(self.command))}",
        ]
        return "\n".join(lines) + "\n"

    def _config(self) -> Iterator[str]:
        yield "- config_name: default"
        # `datasets` takes its cache's key from the config, and would otherwise serve the rows of an earlier run.
        yield f"  description: content {self.digest:.16}"
        yield "  data_files:"
        for split, names in self.files.items():
            yield f"  - split: {split}"
            yield "    path:"
            for name in _names_or_pattern(names):
                yield f"    - {json.dumps(name)}"

    def _token(self, token_id: int | None) -> str:
        return "nothing" if token_id is None else f"{_code(self.vocabulary.text_of(token_id))}, id {token_id}"


def publish_card(output: Output, card: Card) -> None:
    """Write a card, unless it is there already or the folder's README.md is the user's."""
    path = output.root / CARD
    content = _sealed(card.text())
    found = _read(path)
    if found == content:
        return
    if found is None or _is_sealed(found):
        output.move_into_place(output.stage(content.encode()), CARD)
    elif f"content {card.digest:.16}" not in found:
        log.warning(
            "%s is yours or was edited, so it is left alone, and load_dataset may not give these rows. "
            "For a current card, move it away and run the command again.",
            path,
        )


def remove_card(output: Output) -> None:
    """Remove the card of an earlier result, unless it was edited."""
    found = _read(output.root / CARD)
    if found and _is_sealed(found):
        output.delete([output.root / CARD])


def _read(path: Location) -> str | None:
    if not is_taken(path):
        return None
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""


def _sealed(text: str) -> str:
    return text + _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def _is_sealed(content: str) -> bool:
    seal_size = len(_sealed(""))
    return content == _sealed(content[:-seal_size])


def _names_or_pattern(names: Sequence[str]) -> Sequence[str]:
    if len(names) <= _MOST_LISTED_FILES:
        return names
    return [_FILE_NUMBER.sub("*", names[0])]


def _table(title: str, rows: Mapping[str, Totals]) -> Iterator[str]:
    yield f"| {title} | Documents | Tokens |"
    yield "| --- | ---: | ---: |"
    largest_first = sorted(rows, key=lambda name: -rows[name].tokens)
    for name in largest_first[:_MOST_LANGUAGES]:
        cell = _code(name).replace("|", r"\|")
        yield f"| {cell} | {rows[name].documents:,} | {rows[name].tokens:,} |"
    if rest := [rows[name] for name in largest_first[_MOST_LANGUAGES:]]:
        documents = sum(totals.documents for totals in rest)
        tokens = sum(totals.tokens for totals in rest)
        yield f"| {len(rest):,} more | {documents:,} | {tokens:,} |"


def _code(text: str) -> str:
    """Return a user's text as a code span, in which Markdown and HTML mean nothing."""
    text = visible(text)
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    space = " " if longest_run else ""
    return f"{fence}{space}{text}{space}{fence}"
