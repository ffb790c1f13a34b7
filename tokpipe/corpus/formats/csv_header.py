"""Finding a CSV file's header and delimiter. Spreadsheets often put titles above the header."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tokpipe.corpus.chunks import BadRecordError
from tokpipe.corpus.formats.csv_dialect import Dialect
from tokpipe.corpus.formats.fields import find_column, loose_name, no_such_field, wanted_fields
from tokpipe.corpus.streams.stream import HEAD_SIZE
from tokpipe.settings import Corpus

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
EXAMINED_ROWS = 2 * MOST_TITLE_ROWS


class Header(NamedTuple):
    """What a file's header says of the rows below it."""

    dialect: Dialect
    width: int  # the number of columns
    text_column: int | None
    id_column: int | None
    lang_column: int | None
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
    candidates = []
    for delimiter in delimiters:
        candidates += _find_candidates(head, Dialect(delimiter, corpus.quotes), corpus.text_field)
    if not candidates:
        names = _widest_first_row(head, common_delimiters, corpus)
        raise BadRecordError("in the header, " + no_such_field(corpus.text_field, names), fatal=True)
    return _make_header(_choose(candidates), head, corpus)


def _first_rows(head: bytes, dialect: Dialect) -> Iterator[_Row]:
    is_whole_file = len(head) < HEAD_SIZE
    frames = dialect.frame_rows(bytearray(head), final=is_whole_file).frames
    for start, end in zip(frames.starts, frames.ends, strict=True):
        row = head[start:end].decode(errors="replace")
        yield _Row(dialect.split_cells(row, strict=False), int(end))


def _find_candidates(head: bytes, dialect: Dialect, text_field: str) -> list[_Candidate]:
    rows = list(itertools.islice(_first_rows(head, dialect), EXAMINED_ROWS))
    wanted = loose_name(text_field)
    return [
        _Candidate(dialect, row.cells, row.end, above=rows[:index], below=rows[index + 1 :])
        for index, row in enumerate(rows[: MOST_TITLE_ROWS + 1])
        if wanted in map(loose_name, row.cells)
    ]


def _widest_first_row(head: bytes, delimiters: list[str], corpus: Corpus) -> list[str]:
    """Return the cells of the first row, under the delimiter that makes the most of them."""
    widest: list[str] = []
    for delimiter in delimiters:
        row = next(_first_rows(head, Dialect(delimiter, corpus.quotes)), None)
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
    text_column, id_column, lang_column = (
        find_column(name, chosen.cells) if name else None for name in wanted_fields(corpus)
    )
    line = len(head[: chosen.end].splitlines())
    titles = []
    for row in chosen.above:
        cells = _filled(row.cells)
        if _is_full_row(cells, chosen.cells):
            raise BadRecordError(
                f"line {line} looks like the header, but full rows stand above it; put the header first", fatal=True
            )
        if cells:
            titles.append(chosen.dialect.delimiter.join(cells))
    line_break_size = 2 if head.startswith(b"\r\n", chosen.end) else 1
    return Header(
        dialect=chosen.dialect,
        width=len(chosen.cells),
        text_column=text_column,
        id_column=id_column,
        lang_column=lang_column,
        is_spaced=_is_spaced(chosen.cells),
        line=line,
        size=chosen.end + line_break_size,
        titles=titles,
    )


def _is_full_row(filled_cells: list[str], header_cells: list[str]) -> bool:
    """Return whether a row above the header looks like data, rather than a title."""
    is_prose = _is_spaced(filled_cells) and not _is_spaced(header_cells)  # as in "Exported Jan 5, 2024, noon"
    return len(filled_cells) >= max(2, len(header_cells)) and not is_prose


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _is_spaced(cells: list[str]) -> bool:
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
