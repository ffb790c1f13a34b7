"""A summary as sentences and tables, which the terminal and the page both show."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tokpipe.audit.entries.summary import Summary
from tokpipe.log import counted
from tokpipe.settings.sizes import format_size
from tokpipe.text.showing import visible

TOKEN_HEADING = "Entry"
_TEXT_HEADINGS = (TOKEN_HEADING, "Kind", "Script", "Content", "Where")  # the other columns hold numbers
_LONGEST_TOKEN = 48  # characters, in any list but that of a search

_WHITE_SPACE_LABELS = {
    "only": "Nothing else",
    "leading": "One space first",
    "inner": "Between other characters",
    "trailing": "After other characters",
    "line_break": "A line break anywhere",
}
_COMPARISON_LABELS = {
    "shared": "Shared",
    "same_id": "Shared, with the same id",
    "moved": "Shared, with another id",
    "only_here": "Only in this one",
    "only_there": "Only in the other",
    "reassigned_ids": "Ids that mean something else",
}


class Section(NamedTuple):
    """A title, some sentences and a table. No text in it holds a control character."""

    title: str
    sentences: Sequence[str] = ()
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    total: int | None = None  # for a list of entries: how many there are, of which `rows` has the first

    @property
    def holds_text(self) -> list[bool]:
        """Whether each column holds text, and not numbers. One without a heading has labels."""
        return [heading in (*_TEXT_HEADINGS, "") for heading in self.headings]


def headline(summary: Summary) -> str:
    """Return the sentence that says how large the vocabulary is."""
    size = f"{visible(summary['tokenizer'])} has {_entries(summary['entries'])}"
    if summary["unassigned_ids"]:
        return f"{size}, and {counted(summary['unassigned_ids'], 'unassigned id')} among them."
    return f"{size}."


def findings(summary: Summary) -> list[Section]:
    """Return the sections that --corpus and --against ask for."""
    sections = []
    if "corpus" in summary:
        sections += _usage(summary["corpus"])
    if "against" in summary:
        sections += _comparison(summary["against"])
    return sections


def makeup(summary: Summary) -> list[Section]:
    """Return the sections that say what any vocabulary holds."""
    of_text = "Of the entries that stand for text, which special and reserved ones do not."
    scripts = "An entry in several scripts is mixed. White space, 0 to 9 and most punctuation are in none."
    lengths = [_span(row["least_bytes"], row["most_bytes"]) for row in summary["lengths"]]
    text_entries = sum(row["entries"] for row in summary["lengths"])
    return [
        Section("Kinds", [], *_shares("Kind", _by_label(summary["kinds"], "kind"))),
        Section("Contents", [of_text], *_shares("Content", _by_label(summary["contents"], "content"))),
        Section("Scripts", [scripts], *_shares("Script", _by_label(summary["scripts"], "script"))),
        Section("Lengths", [], *_shares("Bytes", _labelled(lengths, summary["lengths"]))),
        _digits(summary["digits"]),
        _white_space(summary),
        _entry_list("Longest entries", [], summary["longest"], text_entries, {"bytes": "Bytes"}),
        _partial(summary),
        _unreachable(summary),
    ]


def matches(search: Summary) -> Section:
    """Return the section that lists all that a search found."""
    found = search["matches"]
    columns = {"kind": "Kind", "script": "Script", "count": "Count", "other_id": "Other id"}
    present = {key: heading for key, heading in columns.items() if found and key in found[0]}
    marked = [row | {"kind": f"{row['kind']}, unreachable"} if row["unreachable"] else row for row in found]
    sentences = [f"{_entries(len(found))} found."]
    if not found and any(sign in search["text"] for sign in "▁Ġ·"):
        sentences.append("To search for a space, type a space.")
    title = f'Entries that hold "{visible(search["text"])}"'
    return _entry_list(title, sentences, marked, len(found), present, shortens=False)


def too_small(corpus: Summary) -> str:
    """Return the warning for a corpus that leaves ordinary entries unused by chance."""
    return (
        f'The corpus is too small for "never used" to mean much: it has {counted(corpus["tokens"], "token")} for '
        f"{_entries(corpus['entries'])}. Give --corpus at least {corpus['enough_tokens']:,} tokens."
    )


def _entries(number: int) -> str:
    return "1 entry" if number == 1 else f"{number:,} entries"


def _span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def _by_label(rows: list[dict[str, Any]], key: str) -> dict[str, int]:
    return _labelled([row[key] for row in rows], rows)


def _labelled(labels: list[str], rows: list[dict[str, Any]]) -> dict[str, int]:
    return {label: row["entries"] for label, row in zip(labels, rows, strict=True)}


def _shares(heading: str, by_label: Mapping[str, int]) -> tuple[list[str], list[list[str]]]:
    """Return the headings and the rows of a table that divides some entries among labels."""
    total = sum(by_label.values())
    rows = [[label, f"{entries:,}", f"{entries / total:.1%}"] for label, entries in by_label.items() if entries]
    return [heading, "Entries", "Share"], rows


def _entry_list(
    title: str,
    sentences: list[str],
    entries: list[dict[str, Any]],
    total: int,
    columns: Mapping[str, str],
    shortens: bool = True,
) -> Section:
    """Return a list of entries. `columns` has the heading for each key that stands between the id and the token."""
    rows = []
    for entry in entries:
        token = entry["token"]
        if shortens and len(token) > _LONGEST_TOKEN:
            token = f"{token[:_LONGEST_TOKEN]} …"
        rows.append([*(_cell(key, entry[key]) for key in ("id", *columns)), token])
    return Section(title, sentences, ["Id", *columns.values(), TOKEN_HEADING], rows, total)


def _cell(key: str, value: object) -> str:
    if value is None:
        return "-"
    is_amount = isinstance(value, int) and not key.endswith("id")  # an id is shown as it is typed
    return f"{value:,}" if is_amount else str(value)


def _digits(by_digits: list[dict[str, int]]) -> Section:
    if not by_digits:
        return Section("Digits", ["No entry is a number."])
    rows = []
    for row in by_digits:
        counts = [f"{row[key]:,}" for key in ("entries", "after_space", "not_ascii")]
        rows.append([_span(row["least_digits"], row["most_digits"]), *counts])
    headings = ["Digits", "Entries", "After a space", "Not 0 to 9"]
    return Section("Digits", ["The entries that are only digits, after one space at most."], headings, rows)


def _white_space(summary: Summary) -> Section:
    sentences = []
    if summary["continuing_entries"]:
        sentences.append(f"The mark for going on a word, such as ##, is on {_entries(summary['continuing_entries'])}.")
    rows = [[label, f"{summary['white_space'][key]:,}"] for key, label in _WHITE_SPACE_LABELS.items()]
    return Section("White space", sentences, ["Where", "Entries"], rows)


def _partial(summary: Summary) -> Section:
    total = summary["partial_entries"]
    sentence = f"{_entries(total)} of two or more bytes that are not whole characters."
    return _entry_list("Partial characters", [sentence], summary["partial"], total, {"bytes": "Bytes"})


def _unreachable(summary: Summary) -> Section:
    total = summary["unreachable_entries"]
    sentences = []
    if total is not None:
        kinds = ", ".join(f"{row['entries']:,} {row['kind']}" for row in summary["unreachable_kinds"])
        which = f": {kinds}" if kinds else ""
        sentences.append(f"{_entries(total)} whose own text is encoded as other ids{which}.")
    if summary["undecided_entries"]:
        sentences.append(
            f"It cannot be known for {_entries(summary['undecided_entries'])}, as the tokenizer offers no context "
            "that is sure to keep a text apart from its neighbours."
        )
    return _entry_list("Unreachable entries", sentences, summary["unreachable"], total or 0, {"kind": "Kind"})


def _usage(corpus: Summary) -> list[Section]:
    size = f"{counted(corpus['documents'], 'document')}, {format_size(corpus['bytes'])}"
    sentences = [
        f"The corpus has {size} and {counted(corpus['tokens'], 'token')}. Of {_entries(corpus['entries'])}, it never "
        f"uses {corpus['absent_entries']:,}, and {corpus['rare_entries']:,} more are rare: used fewer than "
        f"{corpus['rare_below']} times.",
        "Only ordinary entries that can be reached are judged. A script with few tokens is missing from the corpus, "
        "which says little of its entries.",
    ]
    keys = ("entries", "absent_entries", "rare_entries", "tokens")
    rows = [[row["script"], *(f"{row[key]:,}" for key in keys)] for row in corpus["scripts"]]
    caveat = [
        "The least used come first, and among those the longest words. This is evidence only if the corpus resembles "
        "what the model was trained on."
    ]
    total = corpus["absent_entries"] + corpus["rare_entries"]
    return [
        Section("Use in the corpus", sentences, ["Script", "Entries", "Absent", "Rare", "Tokens"], rows),
        _entry_list("Likely under-trained entries", caveat, corpus["under_trained"], total, {"count": "Count"}),
    ]


def _comparison(against: Summary) -> list[Section]:
    sentences = [against["verdict"]]
    if against["marks_differ"]:
        sentences.append("The two mark words differently, so a mark is read as a space or the lack of one.")
    rows = [[label, f"{against[key]:,}"] for key, label in _COMPARISON_LABELS.items()]
    lists = [
        _entry_list("Moved entries", [], against["first_moved"], against["moved"], {"other_id": "Other id"}),
        _entry_list("Only in this one", [], against["first_only_here"], against["only_here"], {}),
        _entry_list("Only in the other", [], against["first_only_there"], against["only_there"], {}),
    ]
    overview = Section(f"Against {visible(against['tokenizer'])}", sentences, ["", "Entries"], rows)
    return [overview, *(section for section in lists if section.rows)]
