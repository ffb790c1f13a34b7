"""The figures of a vocabulary, from its table. They are what --json prints and entries.json holds."""

import enum
from typing import Any

import polars as pl

from tokpipe.audit.entries.comparison import marks_differ
from tokpipe.audit.entries.table import STANDS_FOR_TEXT, Content, Entries, Kind
from tokpipe.audit.entries.usage import ENOUGH_TOKENS_PER_ENTRY, IS_JUDGED, Usage
from tokpipe.audit.metrics.vocabulary import RARE
from tokpipe.log import counted
from tokpipe.text.showing import visible_token

Summary = dict[str, Any]

MOST_LISTED = 100  # entries of one list; the table has all
_LENGTH_LIMITS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 32, 64)  # in bytes, where each row of the lengths ends
_MOST_DIGITS = 5  # longer numbers share a row
_LISTED_COLUMNS = ("id", "token", "hex", "kind", "script", "bytes", "unreachable", "count", "other_id")

_WHITE_SPACE_PATTERNS = {
    "only": r"^\s+$",
    "leading": r"^ \S",
    "inner": r"\S\s+\S",
    "trailing": r"\S\s+$",
    "line_break": r"[\n\r]",
}


def describe(entries: Entries, table: pl.DataFrame) -> Summary:
    """Return what a vocabulary holds."""
    tokenizer = entries.tokenizer
    of_text = table.filter(STANDS_FOR_TEXT)
    continuing = sum(entries.conventions.continues_word(entry.stored) for entry in entries.all)
    return {
        "tokenizer": tokenizer.name,
        "fingerprint": tokenizer.fingerprint,
        "engine": tokenizer.engine,
        "vocab_size": tokenizer.vocab_size,
        "entries": len(table),
        "unassigned_ids": tokenizer.vocab_size - len(table),
        "continuing_entries": continuing,
        "partial_entries": _count(table, pl.col("partial")),
        **_reachability(table),
        "kinds": _tally(table, "kind", Kind),
        "contents": _tally(of_text, "content", Content),
        "scripts": _largest_first(of_text.group_by("script").agg(entries=pl.len())),
        "lengths": _lengths(of_text),
        "digits": _digits(of_text),
        "white_space": {
            name: _count(of_text, pl.col("text").str.contains(pattern))
            for name, pattern in _WHITE_SPACE_PATTERNS.items()
        },
        "longest": listed(of_text.sort("bytes", "id", descending=[True, False])),
        "partial": listed(table.filter("partial")),
        "unreachable": listed(table.filter("unreachable").sort(pl.col("kind") != Kind.ORDINARY.value, "id")),
    }


def listed(rows: pl.DataFrame, most: int | None = MOST_LISTED) -> list[dict[str, Any]]:
    """Return the first of some entries, each with its token as a person can read it."""
    columns = [name for name in _LISTED_COLUMNS if name in rows.columns]
    first = rows.select(columns).slice(0, most).to_dicts()
    return [row | {"token": visible_token(bytes.fromhex(row["hex"]))} for row in first]


def _count(table: pl.DataFrame, condition: pl.Expr) -> int:
    return int(table.select(condition.sum()).item())


def _tally(table: pl.DataFrame, column: str, values: type[enum.StrEnum]) -> list[dict[str, Any]]:
    return [{column: value.value, "entries": _count(table, pl.col(column) == value.value)} for value in values]


def _largest_first(by_script: pl.DataFrame) -> list[dict[str, Any]]:
    return by_script.sort("entries", "script", descending=[True, False]).to_dicts()


def _reachability(table: pl.DataFrame) -> Summary:
    found = table.filter("unreachable")
    undecided = _count(table, pl.col("unreachable").is_null() & pl.col("text").is_not_null())
    is_unknown = undecided > 0 and found.is_empty()  # a 0 would claim that there are none
    return {
        "unreachable_entries": None if is_unknown else len(found),
        "undecided_entries": undecided,
        "unreachable_kinds": [row for row in _tally(found, "kind", Kind) if row["entries"]],
    }


def _lengths(of_text: pl.DataFrame) -> list[dict[str, int]]:
    longest = max(of_text["bytes"], default=0)
    limits = [limit for limit in _LENGTH_LIMITS if limit < longest] + [longest]
    rows = []
    least = 1
    for most in limits:
        entries = _count(of_text, pl.col("bytes").is_between(least, most))
        rows.append({"least_bytes": least, "most_bytes": most, "entries": entries})
        least = most + 1
    return rows


def _digits(of_text: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the entries that are numbers, by their digits. A fallback byte would count its digit a second time."""
    text = pl.col("text")
    numbers = of_text.filter(pl.col("content") == Content.DIGITS.value, pl.col("kind") != Kind.FALLBACK.value)
    digits = text.str.strip_prefix(" ").str.len_chars()
    by_digits = numbers.group_by(least_digits=digits.clip(upper_bound=_MOST_DIGITS)).agg(
        most_digits=digits.max(),
        entries=pl.len(),
        after_space=text.str.starts_with(" ").sum(),
        not_ascii=text.str.contains("[^ 0-9]").sum(),
    )
    return by_digits.sort("least_digits").to_dicts()


def describe_usage(table: pl.DataFrame, usage: Usage) -> Summary:
    """Return how a corpus uses the entries that were learned from text and can be reached."""
    judged = table.filter(IS_JUDGED)
    count = pl.col("count")
    figures = {
        "entries": pl.len(),
        "absent_entries": (count == 0).sum(),
        "rare_entries": count.is_between(1, RARE - 1).sum(),
    }
    tokens = int(usage.id_counts.sum())
    enough_tokens = ENOUGH_TOKENS_PER_ENTRY * len(judged)
    # A long word that is never used is likely junk from the tokenizer's own corpus. A long row of dashes need not be.
    is_no_word = pl.col("content") != Content.LETTERS.value
    longest_first = -pl.col("characters").fill_null(0)
    likeliest_first = table.filter("under_trained").sort("count", is_no_word, longest_first, "id")
    return {
        "documents": usage.documents,
        "bytes": usage.bytes,
        "tokens": tokens,
        "enough_tokens": enough_tokens,
        "too_small": tokens < enough_tokens,
        "rare_below": RARE,
        **judged.select(**figures).row(0, named=True),
        "scripts": _largest_first(judged.group_by("script").agg(**figures, tokens=count.sum())),
        "under_trained": listed(likeliest_first),
    }


def describe_comparison(table: pl.DataFrame, own: Entries, other: Entries) -> Summary:
    """Return what two vocabularies share, and what has become of the ids."""
    shared = table.filter(pl.col("other_id").is_not_null())
    moved = shared.filter(pl.col("other_id") != pl.col("id"))
    shared_ids = set(shared["other_id"])
    only_other = [entry for entry in other.all if entry.id not in shared_ids]
    means_something_else = pl.col("other_token").is_not_null() & pl.col("other_id").ne_missing(pl.col("id"))
    figures = {
        "tokenizer": other.tokenizer.name,
        "fingerprint": other.tokenizer.fingerprint,
        "entries": len(other.all),
        "shared": len(shared),
        "only_here": len(table) - len(shared),
        "only_there": len(only_other),
        "same_id": len(shared) - len(moved),
        "moved": len(moved),
        "reassigned_ids": _count(table, means_something_else),
        "marks_differ": marks_differ(own, other),
    }
    return figures | {
        "verdict": _verdict(figures),
        "first_moved": listed(moved),
        "first_only_here": listed(table.filter(pl.col("other_id").is_null())),
        "first_only_there": [{"id": one.id, "token": visible_token(one.stored)} for one in only_other[:MOST_LISTED]],
    }


def _verdict(figures: Summary) -> str:
    """Return one sentence on whether ids have moved."""
    reassigned = f"the meaning of {counted(figures['reassigned_ids'], 'id')} differs"
    consequence = "so ids and embeddings do not carry over as they are"
    if figures["moved"]:
        share = f"{figures['moved']:,} of the {figures['shared']:,} shared entries"
        return f"Ids have moved: the id differs for {share}, and {reassigned}, {consequence}."
    if figures["reassigned_ids"]:
        return f"No shared entry has moved, but {reassigned}, {consequence}."
    if figures["only_here"] and figures["only_there"]:
        return "No id has moved or changed its meaning, but each vocabulary has ids that the other lacks."
    if figures["only_here"]:
        return f"No id has moved: this vocabulary keeps every id of the other, and adds {figures['only_here']:,}."
    if figures["only_there"]:
        return f"No id has moved: the other vocabulary keeps every id of this one, and adds {figures['only_there']:,}."
    return "No id has moved: the two have the same entries under the same ids."
