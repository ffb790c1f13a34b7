"""Telling what a file holds, and reading a span of it as chunks."""

import codecs
import contextlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from tokpipe.corpus.chunks import BadRecordError, Chunk, wanted_fields
from tokpipe.corpus.formats import csv, json, tables, text
from tokpipe.corpus.listing import Source, format_of
from tokpipe.corpus.plan import Span
from tokpipe.corpus.streams import (
    HEAD,
    Framer,
    Stream,
    as_utf8,
    cut_chunks,
    detect_encoding,
    ends_lines_with_cr,
    line_range,
)
from tokpipe.errors import InputError, UsageError
from tokpipe.kernels.json_framing import ARRAY, LINES
from tokpipe.runtime.compression import MAGIC_SIZE, DamagedError, find_codec, inflate
from tokpipe.settings import Corpus

_ARCHIVES = ((0, b"PK\x03\x04", "zip"), (257, b"ustar\0", "tar"), (257, b"ustar  \0", "tar"))
_POINTER = b"version https://git-lfs."


@dataclass
class Findings:
    """What reading a span told, beside its records."""

    lines: int = 0  # of a range of lines; positions in later ranges count on from them
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Opened:
    stream: Stream
    framer: Framer
    first_line: int
    seekable: bool


@contextlib.contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        raise InputError(f"{source.path} {error}") from None
    except BadRecordError as error:
        raise InputError(f"{source.path}: {error}.") from None
    except PermissionError:
        raise InputError(f"{source.path} cannot be read: permission denied. Allow it, or leave it out.") from None
    except FileNotFoundError:
        source.check_unchanged()
        raise


def _format(file: BinaryIO, source: Source, corpus: Corpus) -> str:
    head = file.read(MAGIC_SIZE)
    named = corpus.input_format or format_of(source.name)
    if head.startswith(tables.PARQUET_MAGIC) and named != "text":
        named = "parquet"
    elif head.startswith((tables.ARROW_MAGIC + b"\0", tables.CONTINUATION)):
        named = "arrow"
    elif named in ("parquet", "arrow") and (codec := find_codec(head)):
        raise DamagedError(f"is wrapped in {codec.name}, but its format needs random access. Decompress it", False)
    file.seek(0)
    if named is None:
        looks_like_json = Stream(inflate(file.read, source.name)).peek().lstrip(codecs.BOM_UTF8).startswith(b'{"')
        if not looks_like_json:
            raise UsageError(f"The name of {source.path} does not tell its format. Give --input-format.")
        file.seek(0)
    return named or "json"


def _open_stream(file: BinaryIO, kind: str, source: Source, corpus: Corpus, findings: Findings) -> _Opened:
    seekable = find_codec(file.read(MAGIC_SIZE)) is None
    file.seek(0)
    stream = Stream(inflate(file.read, source.name))
    head = stream.peek()
    for offset, magic, archive in _ARCHIVES:
        if head.startswith(magic, offset):
            raise DamagedError(f"is a {archive} archive. Unpack it first", False)
    if head.startswith(_POINTER) and len(head) < 200:
        raise DamagedError("is a Git LFS pointer, not the data. Run git lfs pull", False)
    encoding, mark = detect_encoding(head, corpus, kind in ("json", "jsonl"))
    stream.skip(mark)
    stream = as_utf8(stream, encoding)
    head = stream.peek()

    if kind in ("csv", "tsv"):
        if not head.strip():
            return _Opened(stream, json.Json(LINES, wanted_fields(corpus)), 1, False)  # no header and no rows
        rows, header_size, titles = csv.find_header(head, len(head) < HEAD, "," if kind == "csv" else "\t", corpus)
        if titles:
            findings.notes.append(f"{source.name}: passed over {' / '.join(titles)[:200]!r} above the header.")
        stream.skip(header_size)
        return _Opened(stream, rows, rows.line, False)
    framer: Framer
    if kind == "text":
        framer = text.text_framer(corpus)
        by_line = isinstance(framer, text.Lines)
    else:
        layout = json.layout_of(head) if kind == "json" else LINES
        by_line = layout == LINES
        framer = json.Json(layout, wanted_fields(corpus), "line" if by_line else "record")
        if layout == ARRAY:
            stream.skip(head.index(b"[") + 1)
    if by_line and ends_lines_with_cr(head) and (kind == "text" or b"}\r{" in head.replace(b"\r\r", b"\r")):
        stream, seekable = Stream(piece.replace(b"\r", b"\n") for piece in stream.pieces()), False
    return _Opened(stream, framer, 1, seekable and by_line and encoding == "utf-8")


def cut_points(source: Source, corpus: Corpus, parts: int) -> list[int]:
    """Where to start about `parts` spans; only at 0 if the file cannot be entered midway."""
    with _naming(source), open(source.path, "rb") as file:
        kind = _format(file, source, corpus)
        if kind == "parquet":
            return tables.parquet_cut_points(source.path, source.size, parts)
        if kind == "arrow" or not _open_stream(file, kind, source, corpus, Findings()).seekable:
            return [0]
        return sorted({source.size * part // parts for part in range(parts)})


def read_span(span: Span, corpus: Corpus, size: int, findings: Findings) -> Iterator[Chunk]:
    """Chunks of about `size` bytes."""
    source = span.source
    with _naming(source), open(source.path, "rb") as file:
        kind = _format(file, source, corpus)
        if kind == "parquet":
            yield from tables.read_parquet(span, corpus, size)
            return
        if kind == "arrow":
            yield from _up_to(span, tables.read_arrow(span, corpus, size))
            return
        opened = _open_stream(file, kind, source, corpus, findings)
        if opened.seekable and span.size < source.size:
            for start, stop in span.windows or [(span.start, span.stop)]:
                file.seek(start)
                chunks = cut_chunks(Stream(line_range(file, start, stop)), opened.framer, source, corpus, size, start)
                yield from _metered(chunks, file, start, findings)
        else:
            size = min(size, max(HEAD, span.size // 4)) if span.windows else size
            chunks = cut_chunks(opened.stream, opened.framer, source, corpus, size, first=opened.first_line)
            yield from _up_to(span, _metered(chunks, file, 0, Findings()))


def _metered(chunks: Generator[Chunk, None, int], file: BinaryIO, offset: int, findings: Findings) -> Iterator[Chunk]:
    while True:
        try:
            chunk = next(chunks)
        except StopIteration as end:
            findings.lines = end.value
            return
        chunk.stored, offset = file.tell() - offset, file.tell()
        yield chunk


def _up_to(span: Span, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """A sample of a file that cannot seek is its start."""
    stored = 0
    for chunk in chunks:
        yield chunk
        stored += chunk.stored
        if span.windows and stored >= span.size:
            return
