"""Plain text, with a document per file, line, paragraph or separator."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tokpipe.corpus.chunks import FEW, Chunk, Columns, Record, decode, is_valid
from tokpipe.corpus.listing import is_flores
from tokpipe.kernels.parse.framing import LF, PLAIN, Frames, count_byte, frame_lines, make_frames
from tokpipe.settings import Corpus

_BREAK = rb"(?>\r\n|\n|\r)"
_BLANK_LINES = rb"(?:[ \t]*+" + _BREAK + rb")++"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "0": "\0", "\\": "\\"}


class _Text:
    noun = "line"

    def columns(self, chunk: Chunk) -> Columns | None:
        if chunk.size < FEW:
            return None
        # Documents and the gaps between them alternate.
        bounds = np.stack([chunk.frames.starts, chunk.frames.ends], axis=1).ravel()
        both = pa.LargeStringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(chunk.data))
        text = both.take(np.arange(0, len(both), 2)) if len(both) > 1 else both
        unknown = pa.nulls(len(text), pa.large_string())
        return Columns(text, unknown, unknown) if is_valid(text) else None

    def record(self, chunk: Chunk, index: int) -> Record:
        return Record(decode(chunk.raw(index)))


def _frames(rows: list[tuple[int, int, int]]) -> Frames:
    starts, ends, lines = np.array(rows, np.int64).reshape(-1, 3).T
    return Frames(starts, ends, lines, np.full(len(rows), PLAIN, np.uint8))


class WholeFile(_Text):
    def frame(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        return (_frames([(0, len(data), 0)]), len(data), 0) if final else (_frames([]), 0, 0)

    def resume_after(self, data: bytearray) -> int | None:
        return None


class Lines(_Text):
    def frame(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        view = np.frombuffer(data, np.uint8)
        frames = make_frames(count_byte(view, LF) + 1)
        found, used, lines = frame_lines(view, final, frames)
        return Frames(*(column[:found] for column in frames)), used, lines

    def resume_after(self, data: bytearray) -> int | None:
        return data.find(b"\n") + 1 or None


@dataclass
class Separated(_Text):
    """Documents between separators. Several can share a line, so they are numbered instead."""

    gap: re.Pattern[bytes]
    paragraphs: bool
    noun = "document"

    def frame(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        rows: list[tuple[int, int, int]] = []
        leading = re.match(_BLANK_LINES, data) if self.paragraphs else None
        start = leading.end() if leading else 0
        for gap in self.gap.finditer(data, start):
            rows.append((start, gap.start(), len(rows)))
            start = gap.end()
        if final and start < len(data):
            # The line break that ends a file is no more part of its last paragraph than of any other.
            last_break = re.search(rb"(\r\n|\n|\r)\Z", data[-2:]) if self.paragraphs else None
            rows.append((start, len(data) - len(last_break[0] if last_break else b""), len(rows)))
            start = len(data)
        return _frames(rows), start, len(rows)

    def resume_after(self, data: bytearray) -> int | None:
        gap = self.gap.search(data)
        return gap.end() if gap else None


def text_framer(corpus: Corpus, name: str) -> WholeFile | Lines | Separated:
    if corpus.separator:
        spelled = re.sub(r"\\([nrtf0\\])", lambda match: _ESCAPES[match[1]], corpus.separator).encode()
        return Separated(re.compile(rb"\r?\n".join(map(re.escape, spelled.split(b"\n")))), paragraphs=False)
    if corpus.text_unit == "paragraph":
        return Separated(re.compile(_BREAK + _BLANK_LINES), paragraphs=True)
    return Lines() if corpus.text_unit == "line" or is_flores(name) else WholeFile()
