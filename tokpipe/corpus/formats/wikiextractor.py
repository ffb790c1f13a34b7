"""WikiExtractor's output: articles between <doc> and </doc>, which look like XML but have no root."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import unescape

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document
from tokpipe.corpus.formats.field_names import FieldNames, first_label, wanted_fields
from tokpipe.corpus.formats.fields import no_such_field
from tokpipe.corpus.formats.reader import OpenSpan, Reader
from tokpipe.corpus.formats.text import TEXT, SeparatedFramer
from tokpipe.corpus.kept import cell_value
from tokpipe.corpus.streams.opening import open_text
from tokpipe.corpus.streams.spans import read_from_start

# Cutting before each article, and not after it, leaves one that lacks its end tag a record of its own.
_GAP = re.compile(rb'[\r\n](?=<doc id=")')
_ARTICLE = re.compile(r"\s*<doc (?P<attributes>[^\r\n]*)>[ \t]*[\r\n](?P<body>.*)</doc>\s*", re.DOTALL)
_ATTRIBUTE = re.compile(r'(\w+)="(.*?)"(?= \w+="|$)')
_QUOTE_ENTITY = {"&quot;": '"'}


def _read(opened: OpenSpan) -> Iterator[Chunk]:
    text = open_text(opened)
    text.stream.skip(len(text.head) - len(text.head.lstrip()))
    return read_from_start(opened, text.stream, _ArticleFramer(wanted_fields(opened.corpus)))


WIKIEXTRACTOR = Reader(_read, TEXT.load_kernels)


class _ArticleFramer(SeparatedFramer):
    """An article's fields are its attributes, and `text`."""

    def __init__(self, fields: FieldNames) -> None:
        super().__init__(_GAP)
        self._fields = fields

    def parse_all(self, chunk: Chunk) -> Columns | None:
        return None

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        article = _ARTICLE.fullmatch(chunk.decode_record(index))
        if article is None:
            raise BadRecordError(
                "it does not stand between a <doc> line and </doc>, as WikiExtractor writes an article"
            )
        record = dict(_ATTRIBUTE.findall(article["attributes"])) | {"text": article["body"].strip("\r\n")}
        fields = self._fields
        if fields.text not in record:
            raise BadRecordError(no_such_field(fields.text, record))
        text = unescape(record[fields.text], _QUOTE_ENTITY)
        identifier = unescape(record.get(fields.id, ""), _QUOTE_ENTITY)
        kept = [cell_value(unescape(record.get(name, ""), _QUOTE_ENTITY)) for name in fields.kept]
        return Document(text, identifier, first_label(fields.langs, record.get), kept=kept)
