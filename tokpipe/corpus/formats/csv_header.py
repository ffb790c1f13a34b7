"""Finding a CSV file's header and delimiter. Spreadsheets often put titles above the header."""

import itertools
import re
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from tokpipe.corpus.chunks import BadRecordError
from tokpipe.corpus.formats.csv_dialect import Dialect
from tokpipe.corpus.formats.field_names import FieldNames, language_like, loose_name, wanted_fields
from tokpipe.corpus.formats.fields import Place, find_place, no_such_field
from tokpipe.corpus.streams.stream import HEAD_SIZE
from tokpipe.settings import Corpus

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
EXAMINED_ROWS = 2 * MOST_TITLE_ROWS

_COLUMN_NAME = re.compile("[a-z_][a-z0-9_]*")  # as no title is spelled
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")


class Header(NamedTuple):
    """What a file's header says of the rows below it."""

    dialect: Dialect
    width: int  # the number of columns
    fields: FieldNames
    places: dict[str, Place]  # of those of the fields that it has, by name
    language_like: str | None  # a column that seems to hold the language, if none that is read surely does
    is_spaced: bool  # it has a blank after each delimiter, and so will ids and languages
    line: int  # on which it ends, from 1
    size: int  # the bytes of the file up to the first row below it
    titles: list[str]  # the rows above it that are not blank


class _Row(NamedTuple):
    cells: list[str]
    end: int  # the offset of its line break


class _Candidate(NamedTuple):
    """A row that names the text field, and so may be the header."""

    dialect: Dialect
    cells: list[str]
    end: int  # the offset of its line break
    above: list[_Row]
    below: list[_Row]

    @property
    def fits_rows_below(self) -> bool:
        """Whether more than four in five of the rows below have as many cells."""
        fitting = sum(len(row.cells) == len(self.cells) for row in self.below)
        return 5 * fitting > 4 * len(self.below)

    @property
    def looks_like_data(self) -> bool:
        """Whether it has a number, or a value that a row below has in the same column."""
        if any(map(_NUMBER.fullmatch, self.cells)):
            return True
        others = [row.cells for row in self.below if row.cells != self.cells]  # joined files repeat their header
        return any(own and own == other for cells in others for own, other in zip(self.cells, cells, strict=False))

    def is_title_of(self, later: "_Candidate") -> bool:
        """Return whether this is only a title that holds the word, and `later` is the header.

        The real header is the fuller row, or the only one that fits the rows below.
        """
        if later.end <= self.end or len(later.cells) <= 1 or not later.fits_rows_below:
            return False
        # A header's first cell is empty above a column of row numbers, and then any row is fuller.
        later_is_fuller = self.cells[0] != "" and len(_filled(later.cells)) > len(_filled(self.cells))
        return later_is_fuller or not self.fits_rows_below


def find_header(head: bytes, usual_delimiter: str, corpus: Corpus) -> Header:
    """Return the header in the start of a file, or raise BadRecordError if there is none or it is in doubt."""
    common_delimiters = list(dict.fromkeys(usual_delimiter + DELIMITERS))
    delimiters = [corpus.delimiter] if corpus.delimiter else common_delimiters
    if not corpus.header:
        return _numbered_columns(head, delimiters[0], corpus)
    candidates = []
    for delimiter in delimiters:
        candidates += _find_candidates(head, _dialect(delimiter, corpus), corpus)
    if not candidates:
        raise _no_text_field(_widest_first_row(head, common_delimiters, corpus), corpus)
    return _make_header(_choose(candidates), head, corpus)


def _dialect(delimiter: str, corpus: Corpus) -> Dialect:
    return Dialect(delimiter, corpus.quotes, corpus.backslash_escapes)


def _no_text_field(first_row: list[str], corpus: Corpus, more: str = "") -> BadRecordError:
    name = corpus.main_field
    flag = corpus.required_fields[name]
    reason = "in the header, " + no_such_field(name, first_row, flag) + more
    if name.isdigit() or any(map(_NUMBER.fullmatch, first_row)) or max(map(len, first_row), default=0) > 40:
        reason += f". If the file has no header, give --no-header, and a column's number as {flag}"
    return BadRecordError(reason, fatal=True)


def _numbered_columns(head: bytes, delimiter: str, corpus: Corpus) -> Header:
    """Return what stands for the header of a file that has none: its columns are called 1, 2 and so on."""
    dialect = _dialect(delimiter, corpus)
    widths = [len(row.cells) for row in itertools.islice(_first_rows(head, dialect), EXAMINED_ROWS)]
    text_column = max(map(int, corpus.required_fields))
    if widths and max(widths) < text_column:
        raise BadRecordError(
            f"there is no column {text_column}: {delimiter!r} cuts the first rows into {max(widths)} "
            "(--delimiter sets another delimiter)",
            fatal=True,
        )
    width = max(text_column, statistics.mode(widths or [0]))
    names = [str(number) for number in range(1, width + 1)]
    fields = wanted_fields(corpus)
    places = _find_places(names, fields)
    return Header(dialect, width, fields, places, language_like=None, is_spaced=False, line=0, size=0, titles=[])


def _find_places(names: list[str], fields: FieldNames) -> dict[str, Place]:
    wanted = (fields.text, fields.id, *fields.lang_names, *fields.kept, *fields.example_names)
    places = {name: find_place(name, names, fields) for name in wanted}
    for name, flag in fields.required.items():
        if places[name] is None and fields.example:
            raise BadRecordError("in the header, " + no_such_field(name, names, flag), fatal=True)
    return {name: place for name, place in places.items() if place is not None}


def _first_rows(head: bytes, dialect: Dialect) -> Iterator[_Row]:
    is_whole_file = len(head) < HEAD_SIZE
    frames = dialect.frame_rows(bytearray(head), final=is_whole_file).frames
    for start, end in zip(frames.starts, frames.ends, strict=True):
        row = head[start:end].decode(errors="replace")
        yield _Row(dialect.split_cells(row, strict=False), int(end))


def _find_candidates(head: bytes, dialect: Dialect, corpus: Corpus) -> list[_Candidate]:
    rows = list(itertools.islice(_first_rows(head, dialect), EXAMINED_ROWS))
    wanted = {loose_name(corpus.main_field)}
    if not corpus.has_first_rules:  # a.b may be in the JSON of a column a
        wanted.add(loose_name(corpus.main_field.partition(".")[0]))
    return [
        _Candidate(dialect, row.cells, row.end, above=rows[:index], below=rows[index + 1 :])
        for index, row in enumerate(rows[: MOST_TITLE_ROWS + 1])
        if not wanted.isdisjoint(map(loose_name, row.cells))
    ]


def _widest_first_row(head: bytes, delimiters: list[str], corpus: Corpus) -> list[str]:
    """Return the cells of the first row, under the delimiter that makes the most of them."""
    widest: list[str] = []
    for delimiter in delimiters:
        row = next(_first_rows(head, _dialect(delimiter, corpus)), None)
        if row is not None and len(row.cells) > len(widest):
            widest = row.cells
    return widest


def _choose(candidates: list[_Candidate]) -> _Candidate:
    """Return the topmost candidate, under the delimiter that makes it widest, unless it is the title of another."""
    topmost, *others = sorted(candidates, key=lambda candidate: (candidate.end, -len(candidate.cells)))
    for later in others:
        if topmost.is_title_of(later):
            return later
    return topmost


def _make_header(chosen: _Candidate, head: bytes, corpus: Corpus) -> Header:
    fields = wanted_fields(corpus)
    places = _find_places(chosen.cells, fields)
    has_language = any(name in places and not places[name].inside for name in fields.lang_names)
    line = len(head[: chosen.end].splitlines())
    titles = []
    for row in chosen.above:
        cells = _filled(row.cells)
        if _is_full_row(cells, chosen.cells) or (_is_header_of(row, chosen) and not corpus.has_first_rules):
            doubt = f". Line {line} has that word, but full rows stand above it; if it is the header, put it first"
            raise _no_text_field(row.cells, corpus, doubt)
        if cells:
            titles.append(chosen.dialect.delimiter.join(cells))
    line_break_size = 2 if head.startswith(b"\r\n", chosen.end) else 1
    return Header(
        dialect=chosen.dialect,
        width=len(chosen.cells),
        fields=fields,
        places=places,
        language_like=None if has_language else language_like(chosen.cells, fields),
        is_spaced=_is_spaced(chosen.cells),
        line=line,
        size=chosen.end + line_break_size,
        titles=titles,
    )


def _is_full_row(filled_cells: list[str], header_cells: list[str]) -> bool:
    """Return whether a row above the header looks like data, rather than a title."""
    is_prose = _is_spaced(filled_cells) and not _is_spaced(header_cells)  # as in "Exported Jan 5, 2024, noon"
    return len(filled_cells) >= max(2, len(header_cells)) and not is_prose


def _is_header_of(row: _Row, chosen: _Candidate) -> bool:
    """Return whether a row is the real header though it leaves columns unnamed, as those of row numbers often are."""
    is_as_wide = len(chosen.cells) - 1 <= len(row.cells) <= len(chosen.cells)
    cells = _filled(row.cells)
    if not cells or not is_as_wide or _is_spaced(cells):
        return False
    if all(map(_COLUMN_NAME.fullmatch, cells)) and (len(cells) > 1 or len(chosen.cells) == 1):
        return True
    has_unnamed_index = not row.cells[0].strip() and bool(row.cells[-1].strip())
    if has_unnamed_index:
        return len(cells) > 1 or chosen.looks_like_data
    return len(cells) > 1 and chosen.looks_like_data


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _is_spaced(cells: list[str]) -> bool:
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
