"""WARC and WET, as Common Crawl ships them. warcio finds the records, and Resiliparse takes the text out of HTML.

A document is a `conversion` record, or a `response` or `resource` that holds text or HTML. The others describe the
crawl, or hold images and the like, and are no records here.
"""

import email.message
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document
from tokpipe.corpus.formats.field_names import first_label, loose_name, wanted_fields
from tokpipe.corpus.formats.fields import no_such_field
from tokpipe.corpus.formats.reader import OpenSpan, Reader, limit_to_sample
from tokpipe.corpus.kept import cell_value
from tokpipe.corpus.streams.opening import open_content
from tokpipe.corpus.streams.stream import Stream
from tokpipe.extras import require
from tokpipe.kernels.parse.framing import PLAIN, TOO_LONG, Frames
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError
from tokpipe.text.decoding import UTF8, marked_encoding

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_META_CHARSET = re.compile(rb"""<meta[^>]+charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_META_WITHIN = 4096  # bytes from the start of a page
_SKIP_SIZE = 1 << 20
_LONGEST_HEADERS = 1 << 22  # bytes, give or take warcio's buffer


class _Record(NamedTuple):
    number: int  # among all the file's records, from 1
    headers: dict[str, str]  # by their names in lower case
    content_type: str
    charset: str | None  # as the record declares it
    content: bytes | None  # None if it is past the size limit


def _read(opened: OpenSpan) -> Iterator[Chunk]:
    if opened.span.start:  # its first span reads it all
        return iter([])
    return limit_to_sample(opened, _read_chunks(opened))


WARC = Reader(_read)


def _read_chunks(opened: OpenSpan) -> Iterator[Chunk]:
    records: list[_Record] = []
    size = 0
    offset = 0
    for record in _read_records(opened):
        records.append(record)
        size += len(record.content or b"")
        if size >= opened.chunk_size or record.content is None:
            yield _make_chunk(records, opened, stored=opened.file.tell() - offset)
            records = []
            size = 0
            offset = opened.file.tell()
    if records:
        yield _make_chunk(records, opened, stored=opened.file.tell() - offset)


class _Content:
    """A stream as the file that warcio reads. It would hold a header of any length, so this limits them."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._offset = 0
        self.limit: int | None = _LONGEST_HEADERS

    def read(self, size: int) -> bytes:
        if self.limit is not None and self._offset > self.limit:
            raise DamagedError("has a WARC header that never ends")
        data = bytes(self._stream.read(size))
        self._offset += len(data)
        return data

    def tell(self) -> int:
        return self._offset


def _read_records(opened: OpenSpan) -> Iterator[_Record]:
    """Yield the records that are documents."""
    iterators = require("warcio.archiveiterator", "warc", "A WARC or WET file")
    content = _Content(open_content(opened))
    records = iterators.WARCIterator(content)
    number = 0
    try:
        for number, found in enumerate(records, 1):
            content.limit = None
            record = _take_record(found, number, opened.corpus)
            _read_to_end(found, number)
            content.limit = content.tell() + _LONGEST_HEADERS
            if record is not None:
                yield record
    except iterators.ArchiveLoadFailed:
        raise DamagedError(f"is not WARC after its record {number}") from None
    if records.err_count or records.offset < content.tell():
        raise DamagedError("is cut short, or has a WARC record whose Content-Length is wrong")


def _take_record(found: Any, number: int, corpus: Corpus) -> _Record | None:
    if found.rec_type not in ("conversion", "response", "resource"):
        return None
    http = found.http_headers
    if http is not None and http.get_statuscode() != "200":
        return None
    declared = email.message.Message()  # whose default is text/plain
    declared["Content-Type"] = (http or found.rec_headers).get_header("Content-Type") or ""
    content_type = declared.get_content_type()
    if content_type not in ("text/plain", *_HTML_TYPES):
        return None
    content = found.content_stream().read(corpus.max_document_size + 1)
    return _Record(
        number=number,
        headers={name.lower(): value for name, value in found.rec_headers.headers},
        content_type=content_type,
        charset=declared.get_content_charset(),
        content=content if len(content) <= corpus.max_document_size else None,
    )


def _read_to_end(found: Any, number: int) -> None:
    """Read the rest of a record. warcio takes one that is cut short for whole."""
    while found.raw_stream.read(_SKIP_SIZE):
        pass
    has_length = (found.rec_headers.get_header("Content-Length") or "").isdigit()
    if not has_length or found.raw_stream.limit:
        raise DamagedError(f"is cut short or broken in its WARC record {number}")


def _make_chunk(records: list[_Record], opened: OpenSpan, stored: int) -> Chunk:
    sizes = np.array([len(record.content or b"") for record in records], np.int64)
    ends = np.cumsum(sizes)
    marks = np.array([TOO_LONG if record.content is None else PLAIN for record in records], np.uint8)
    numbers = np.array([record.number for record in records], np.int64)
    return Chunk(
        source=opened.span.source,
        parser=_RecordParser(opened.corpus),
        data=records,
        frames=Frames(ends - sizes, ends, numbers, marks),
        start=0,
        first_position=0,
        size=int(ends[-1]),
        stored=stored,
    )


@dataclass
class _RecordParser:
    """Parses a chunk whose data is a list of `_Record`. Its fields are its headers, and text, id, url and lang."""

    corpus: Corpus
    position_noun: str = "record"

    def parse_all(self, chunk: Chunk) -> Columns | None:
        return None

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        record: _Record = chunk.data[index]
        headers = record.headers
        url = headers.get("warc-target-uri", "")
        values = headers | {
            "text": self._text_of(record),
            "id": headers.get("warc-record-id") or url,
            "url": url,
            "lang": headers.get("warc-identified-content-language", "").partition(",")[0],
        }
        fields = wanted_fields(self.corpus)
        if loose_name(fields.text) not in values:
            raise BadRecordError(no_such_field(fields.text, values))
        lang = first_label(fields.langs, lambda name: values.get(loose_name(name)))
        kept = [cell_value(values.get(loose_name(name))) for name in fields.kept]
        return Document(values[loose_name(fields.text)], values.get(loose_name(fields.id)), lang, kept=kept)

    def _text_of(self, record: _Record) -> str:
        content = record.content or b""
        is_html = record.content_type in _HTML_TYPES
        meta = _META_CHARSET.search(content, 0, _META_WITHIN) if is_html else None
        declared = record.charset or (meta[1].decode() if meta else None)
        encoding = marked_encoding(content) or declared or self.corpus.encoding or UTF8
        try:
            text = content.decode(encoding)
            text.encode()  # a codec such as unicode_escape can give lone surrogates
        except (UnicodeError, LookupError, ValueError):
            raise BadRecordError(f"it is not valid {encoding} (--encoding is for records that declare none)") from None
        if not is_html:
            return text
        html2text = require("resiliparse.extract.html2text", "warc", "A WARC file with HTML")
        return str(html2text.extract_plain_text(text, list_bullets=False, alt_texts=False))
