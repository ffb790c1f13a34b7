"""Cutting CSV into rows, and a row into cells."""

import csv
from typing import Any, NamedTuple

import numpy as np

from tokpipe.corpus.streams.chunking import Framed, first_frames
from tokpipe.kernels.parse.framing import count_byte, frame_csv, make_frames
from tokpipe.kernels.text.ascii import CR, LF
from tokpipe.settings.corpus import LARGEST_DOCUMENT


class Dialect(NamedTuple):
    """How a file spells its rows."""

    delimiter: str
    quotes: bool  # whether double quotes enclose fields

    def frame_rows(self, data: bytearray, final: bool) -> Framed:
        """Return the whole rows at the start of `data`."""
        view = np.frombuffer(data, np.uint8)
        frames = make_frames(count_byte(view, LF) + count_byte(view, CR) + 1)
        count, size, lines = frame_csv(view, ord(self.delimiter), self.quotes, final, frames)
        return Framed(first_frames(frames, count), size, lines)

    def split_cells(self, row: str, *, strict: bool) -> list[str]:
        """Return a row's cells. If `strict`, text after a closing quote raises csv.Error."""
        csv.field_size_limit(LARGEST_DOCUMENT)
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return next(csv.reader([row], delimiter=self.delimiter, quoting=quoting, strict=strict))
