"""From a stored file to chunks of whole records in UTF-8: ranges, decompression, encodings and the size limit."""

import codecs
import itertools
import re
from collections.abc import Generator, Iterator
from typing import BinaryIO, Protocol

import numpy as np

from tokpipe.corpus.chunks import REPLACED, Chunk, Parser
from tokpipe.corpus.listing import Source
from tokpipe.kernels.parse.framing import TOO_LONG, Frames
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError
from tokpipe.storage.locations import open_source

HEAD = 1 << 16
_PIECE = 1 << 18
_BOMS = (  # UTF-32's begins like UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)

codecs.register_error(
    "tokpipe",
    lambda error: (REPLACED.decode(errors="surrogatepass"), error.end),
)


class Stream:
    """Pieces of any size, read in exact amounts, so that no cut depends on how a library happens to buffer."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")
        self._pulled = 0

    @property
    def share_taken(self) -> float:
        """Of the pieces pulled so far. A decompressor runs ahead of its reader."""
        return 1 - len(self._rest) / max(1, self._pulled)

    def read(self, size: int, before: bytes | bytearray = b"") -> tuple[bytearray, bool]:
        """`before` and the next `size` bytes, copied once; and False if the stream ended first."""
        parts: list[bytes | bytearray | memoryview] = [before]
        while size:
            if not self._rest:
                piece = next(self._pieces, None)
                if piece is None:
                    break
                self._rest, self._pulled = memoryview(piece), self._pulled + len(piece)
            taken, self._rest = self._rest[:size], self._rest[size:]
            parts.append(taken)
            size -= len(taken)
        return bytearray().join(parts), not size

    def fill(self, buffer: bytearray, size: int) -> bool:
        """Append `size` bytes. False if the stream ended first."""
        goes_on = True
        while size and goes_on:
            more, goes_on = self.read(min(size, _PIECE))
            buffer += more
            size -= len(more)
        return goes_on

    def peek(self, size: int = HEAD) -> bytes:
        head = self.read(size)[0]
        self._rest = memoryview(bytes(head + self._rest))
        return bytes(head)

    def skip(self, size: int) -> None:
        self.read(size)

    def pieces(self) -> Iterator[bytes]:
        return itertools.chain([bytes(self._rest)], self._pieces)


def detect_encoding(head: bytes, corpus: Corpus, starts_with_ascii: bool) -> tuple[str, int]:
    """A file's encoding, and the length of its byte-order mark."""
    for bom, name in _BOMS:
        if head.startswith(bom):
            return name, len(bom)
    if corpus.encoding and corpus.encoding not in ("utf-16", "utf-32"):
        return corpus.encoding.removesuffix("-sig"), 0
    if corpus.encoding:
        return corpus.encoding + ("-be" if head.startswith(b"\0") else "-le"), 0
    if b"\0" in head:
        for name in ("utf-16-le", "utf-16-be"):
            start = head[:256].decode(name, "ignore")
            # Latin text, and the blanks in any other, show as a zero in every second byte.
            if starts_with_ascii and start[:1] in ("{", "[", "\n", "\r", " ") and "\0" not in start:
                return name, 0
            if len(start) >= 8 and "\0" not in start and _looks_wide(head[:256], name.endswith("le")):
                raise DamagedError(
                    f"looks like UTF-16 without a byte-order mark. Give --encoding {name}, or --encoding utf-8 if "
                    "its zero bytes are part of the text",
                    remedy=False,
                )
    return "utf-8", 0


def _looks_wide(head: bytes, little: bool) -> bool:
    high, low = head[little::2], head[not little :: 2]
    zeros = high.count(0)
    blanks = sum(not upper and lower in b" \n" for upper, lower in zip(high, low, strict=False))
    return zeros > 4 * low.count(0) and (2 * zeros > len(high) or blanks > max(2, high.count(b" ")))


def as_utf8(stream: Stream, encoding: str) -> Stream:
    def transcode() -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(encoding)("tokpipe")
        for piece in stream.pieces():
            yield decoder.decode(piece).encode(errors="surrogatepass")
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")

    return stream if encoding == "utf-8" else Stream(transcode())


def ends_lines_with_cr(pieces: Iterator[bytes], limit: int) -> bool:
    """Whether there is a CR but no LF. The search stops where a line would be too long anyway."""
    found = False
    for piece in pieces:
        if b"\n" in piece:
            return False
        found, limit = found or b"\r" in piece, limit - len(piece)
        if limit < -HEAD:
            break
    return found


def whole_characters(data: bytes) -> bytes:
    """Some UTF-8 without the parts of characters at its ends."""
    return re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z", b"", data).lstrip(bytes(range(0x80, 0xC0)))


def line_range(file: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
    """The lines that start from `start` and before `stop`."""
    if start:
        file.seek(start - 1)
        while file.tell() < stop and (piece := file.readline(min(_PIECE, stop - file.tell()))):
            if piece.endswith(b"\n"):
                break
    else:
        file.seek(0)
        file.seek(len(codecs.BOM_UTF8) if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else 0)
    piece = b"" if not start and file.tell() >= stop else b"\n"
    while file.tell() < stop and (piece := file.read(min(_PIECE, stop - file.tell()))):
        yield piece
    while not piece.endswith(b"\n") and (piece := file.readline(_PIECE)):
        yield piece


def lines_before(path: str, start: int) -> int:
    """How many lines start before an offset."""
    with open_source(path) as file:
        return sum(piece.count(b"\n") for piece in line_range(file, 0, start)) if start else 0


class Framer(Parser, Protocol):
    def frame(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        """The whole records at the start of `data`, and the bytes and lines that they use up."""

    def resume_after(self, data: bytearray) -> int | None:
        """Where the next record starts in the rest of one that is too long; None if not yet."""


def cut_chunks(
    stream: Stream, framer: Framer, source: Source, corpus: Corpus, size: int, start: int = 0, first: int = 1
) -> Generator[Chunk, None, int]:
    """Returns the number of lines."""
    limit, line, final = corpus.max_document_size, first, False
    data = bytearray()
    while not final:
        if len(data) < size:
            data, goes_on = stream.read(size, data)
        else:  # a long record grows in place. Doubling keeps its repeated scans linear
            goes_on = stream.fill(data, max(size, min(len(data), limit - len(data))))
        final = not goes_on
        frames, used, lines = framer.frame(data, final)
        frames.marks[frames.ends - frames.starts > limit] = TOO_LONG
        if used or len(frames.starts):
            rest = data[used:]
            del data[used:]
            yield Chunk(source, framer, data, frames, start, line, used)
            data, line = rest, line + lines
        if len(data) > limit + HEAD and not final:
            zero = np.zeros(1, np.int64)
            stub = Frames(zero, zero, zero, np.full(1, TOO_LONG, np.uint8))
            yield Chunk(source, framer, b"", stub, start, line, 0)
            lines = _drop_record(stream, framer, data)
            line += lines if framer.noun == "line" else 1
    return line - first


def _drop_record(stream: Stream, framer: Framer, data: bytearray) -> int:
    """Read past a record without holding it. Returns its lines."""
    lines, more = 0, True
    while (past := framer.resume_after(data)) is None and more:
        dropped = max(0, len(data) - HEAD)  # the end of the record may straddle two reads
        lines += data.count(b"\n", 0, dropped)
        del data[:dropped]
        more = stream.fill(data, 1 << 22)
    lines += data.count(b"\n", 0, past)
    del data[:past]
    return lines
