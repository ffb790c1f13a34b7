"""Telling what a file holds, and reading a span of it as chunks."""

import codecs
import contextlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

from tokpipe.corpus.chunks import BadRecordError, Chunk, wanted_fields
from tokpipe.corpus.digest import opened_span
from tokpipe.corpus.formats import csv, json, tables, text
from tokpipe.corpus.listing import Source, format_of
from tokpipe.corpus.plan import Findings, Span
from tokpipe.corpus.streams import (
    HEAD,
    Framer,
    Stream,
    as_utf8,
    cut_chunks,
    detect_encoding,
    ends_lines_with_cr,
    line_range,
    whole_characters,
)
from tokpipe.errors import InputError, UsageError
from tokpipe.kernels.parse.json_framing import ARRAY, LINES
from tokpipe.settings import Corpus
from tokpipe.storage.compression import MAGIC_SIZE, DamagedError, find_codec, inflate
from tokpipe.storage.locations import open_source

SMALLEST_CHUNK = 1 << 14
MOST_INFLATION = 20  # of a passage, which is held whole
_ARCHIVES = ((0, b"PK\x03\x04", "zip"), (257, b"ustar\0", "tar"), (257, b"ustar  \0", "tar"))
_POINTER = b"version https://git-lfs."


@dataclass(frozen=True)
class _Opened:
    stream: Stream
    framer: Framer
    first_line: int
    seekable: bool
    by_line: bool = False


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
        framer = text.text_framer(corpus, source.name)
        by_line = isinstance(framer, text.Lines)
    else:
        layout = json.layout_of(head) if kind == "json" else LINES
        by_line = layout == LINES
        framer = json.Json(layout, wanted_fields(corpus), "line" if by_line else "record")
        if layout == ARRAY:
            stream.skip(head.index(b"[") + 1)
    if by_line and b"\n" not in head and (kind == "text" or b"}\r{" in head.replace(b"\r\r", b"\r")):
        with open_source(source.path) as again:
            pieces = as_utf8(Stream(inflate(again.read, source.name)), encoding).pieces()
            if ends_lines_with_cr(pieces, corpus.max_document_size):
                stream, seekable = Stream(piece.replace(b"\r", b"\n") for piece in stream.pieces()), False
    return _Opened(stream, framer, 1, seekable and encoding == "utf-8", by_line)


def read_span(span: Span, corpus: Corpus, size: int, findings: Findings) -> Iterator[Chunk]:
    """Chunks of about `size` bytes."""
    with _naming(span.source), opened_span(span, findings) as file:
        for chunk in _read(file, span, corpus, size, findings):
            findings.stored += chunk.stored
            yield chunk


def _read(file: BinaryIO, span: Span, corpus: Corpus, size: int, findings: Findings) -> Iterator[Chunk]:
    source = span.source
    kind = _format(file, source, corpus)
    if kind == "parquet":
        yield from tables.read_parquet(file, span, corpus, size, findings)
        return
    if kind == "arrow":
        yield from _up_to(span, tables.read_arrow(file, span, corpus, size), findings) if not span.start else ()
        return
    opened = _open_stream(file, kind, source, corpus, Findings() if span.start else findings)
    if span.windows and isinstance(opened.framer, text.WholeFile):
        for start, passage, stored in _passages(file, span, opened, findings):
            for chunk in cut_chunks(Stream(iter([passage])), opened.framer, source, corpus, size, start):
                yield replace(chunk, stored=stored)
    elif opened.seekable and opened.by_line and span.size < source.size:
        for start, stop in span.windows or [(span.start, span.stop)]:
            stream = Stream(line_range(file, start, stop))
            chunks = cut_chunks(stream, opened.framer, source, corpus, size, start)
            findings.lines = yield from _metered(chunks, file, stream, start)
    elif not span.start:
        size = min(size, max(SMALLEST_CHUNK, span.size // 16)) if span.windows else size
        chunks = cut_chunks(opened.stream, opened.framer, source, corpus, size, first=opened.first_line)
        yield from _up_to(span, _metered(chunks, file, opened.stream, 0), findings)


def _passages(file: BinaryIO, span: Span, opened: _Opened, findings: Findings) -> Iterator[tuple[int, bytes, int]]:
    """A sample of a file that is one document: where each passage starts, its text and its stored size."""
    if opened.seekable:
        for start, stop in span.windows:
            file.seek(start)
            yield start, whole_characters(file.read(stop - start).removeprefix(codecs.BOM_UTF8)), stop - start
        return
    findings.from_start, passage = True, bytearray()
    while file.tell() * opened.stream.share_taken < span.size and opened.stream.fill(passage, SMALLEST_CHUNK):
        if len(passage) >= MOST_INFLATION * span.size:
            break
    yield 0, whole_characters(bytes(passage)), span.size


def _metered(
    chunks: Generator[Chunk, None, int], file: BinaryIO, stream: Stream, start: int
) -> Generator[Chunk, None, int]:
    offset = start
    while True:
        try:
            chunk = next(chunks)
        except StopIteration as end:
            return int(end.value)
        reached = max(offset, start + round((file.tell() - start) * stream.share_taken))
        chunk.stored, offset = reached - offset, reached
        yield chunk


def _up_to(span: Span, chunks: Iterator[Chunk], findings: Findings) -> Iterator[Chunk]:
    """A sample of a file that cannot seek is its start."""
    findings.from_start = bool(span.windows)
    for chunk in chunks:
        yield chunk
        if span.windows and findings.stored >= span.size:
            return
