"""The table with a row for each entry of a vocabulary, and the columns that follow from the entry alone."""

import enum
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from tokpipe.audit.entries.conventions import Conventions, conventions_of
from tokpipe.audit.entries.scripts import script_labels
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.vocabulary import whole_characters

RAW_BYTES = "raw bytes"  # in place of the script of an entry that is not whole characters

# The numbered placeholders of published models, such as [unused5], <|extra_id_0|> and madeupword0001.
_PLACEHOLDER = re.compile(
    r"[<\[][|｜]?(unused|reserved|extra|place▁?holder|dummy|pad|control|special)[a-z_▁]*\d+[|｜]?[>\]]|madeupword\d+",
    re.IGNORECASE,
)


class Kind(enum.StrEnum):
    """How an entry came to be in the vocabulary."""

    ORDINARY = "ordinary"  # it was learned from text
    ADDED = "added"  # by hand, and it is matched in any text
    FALLBACK = "fallback byte"
    RESERVED = "reserved"  # a placeholder by its name, though the file does not call it special
    SPECIAL = "special"  # the unknown token too


class Content(enum.StrEnum):
    """What an entry consists of, apart from one space before it."""

    LETTERS = "letters"
    DIGITS = "digits"
    PUNCTUATION = "punctuation"
    WHITE_SPACE = "white space"
    OTHER = "other"  # several of those, or control characters
    PARTIAL = "partial characters"  # two or more bytes that are not valid UTF-8
    LONE_BYTE = "lone byte"  # one byte of a longer character


_CONTENT_PATTERNS = {
    Content.WHITE_SPACE: r"^\s+$",
    Content.LETTERS: r"^ ?[\p{L}\p{M}]+$",
    Content.DIGITS: r"^ ?\p{Nd}+$",
    Content.PUNCTUATION: r"^ ?[\p{P}\p{S}]+$",
}

# The others are names, whose letters say nothing of what the vocabulary can spell.
STANDS_FOR_TEXT = ~pl.col("kind").is_in([Kind.RESERVED.value, Kind.SPECIAL.value])


class Entry(NamedTuple):
    """An id that is in use."""

    id: int
    kind: Kind
    stored: bytes  # as `Tokenizer.token_bytes` gives it
    unmarked: bytes  # without a mark such as ##
    text: str | None  # those bytes, if they are whole characters


@dataclass(frozen=True)
class Entries:
    """A tokenizer's entries, in the order of their ids."""

    tokenizer: Tokenizer
    conventions: Conventions
    all: list[Entry]

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        engine = engine_of(tokenizer)
        conventions = conventions_of(engine)
        special_ids = {*engine.vocabulary.special.values(), engine.vocabulary.unknown_id}
        entries = []
        for entry_id, stored in enumerate(engine.vocabulary.entries.to_pylist()):
            if not stored:  # a gap in the ids
                continue
            unmarked = conventions.text_of(entry_id, stored)
            text = whole_characters(unmarked)
            kind = Kind.SPECIAL if entry_id in special_ids else _kind_of(entry_id, text, conventions)
            entries.append(Entry(entry_id, kind, stored, unmarked, text))
        return cls(tokenizer, conventions, entries)


def _kind_of(entry_id: int, text: str | None, conventions: Conventions) -> Kind:
    """Return the kind of an entry that is not special."""
    if entry_id in conventions.fallback_ids:
        return Kind.FALLBACK
    if text and _PLACEHOLDER.fullmatch(text):
        return Kind.RESERVED
    return Kind.ADDED if entry_id in conventions.added_ids else Kind.ORDINARY


def as_text(stored: bytes) -> str:
    r"""Return an entry as the column `token` has it, with \xf0 for a byte of a partial character."""
    return stored.decode(errors="backslashreplace")


def make_table(entries: Entries) -> pl.DataFrame:
    """Return a row for each entry. The last column, `text`, is for the summary, and is not published."""
    columns = {
        "id": [entry.id for entry in entries.all],
        "token": [as_text(entry.stored) for entry in entries.all],
        # Without spaces, a spreadsheet takes 1e10 for a number.
        "hex": [entry.stored.hex(" ") for entry in entries.all],
        "kind": [entry.kind.value for entry in entries.all],
        "bytes": [len(entry.unmarked) for entry in entries.all],
        "script": script_labels([entry.text or "" for entry in entries.all]),
        "text": [entry.text for entry in entries.all],
    }
    is_raw = pl.col("text").is_null()
    script = pl.when(is_raw).then(pl.lit(RAW_BYTES)).otherwise("script")
    return pl.DataFrame(columns, schema_overrides={"text": pl.String}).select(
        "id",
        "token",
        "hex",
        "kind",
        script=pl.when(STANDS_FOR_TEXT).then(script),
        content=pl.when(STANDS_FOR_TEXT).then(_content()),
        bytes="bytes",
        characters=pl.col("text").str.len_chars().cast(pl.Int64),
        partial=is_raw & (pl.col("bytes") > 1),
        text="text",
    )


def _content() -> pl.Expr:
    """Return the first of the contents that fits."""
    text = pl.col("text")
    conditions = {
        Content.LONE_BYTE: text.is_null() & (pl.col("bytes") == 1),
        Content.PARTIAL: text.is_null(),
        **{content: text.str.contains(pattern) for content, pattern in _CONTENT_PATTERNS.items()},
    }
    fitting = [pl.when(condition).then(pl.lit(content.value)) for content, condition in conditions.items()]
    return pl.coalesce(*fitting, pl.lit(Content.OTHER.value))
