"""From chunks to batches of documents, with every record entered in the books."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.books import Books, Rejection
from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Record
from tokpipe.corpus.detection import UNKNOWN_LANGUAGE, guess_languages
from tokpipe.corpus.streams import lines_before
from tokpipe.errors import InputError, TextRefusedError
from tokpipe.kernels.jit import Array
from tokpipe.settings import Corpus

STRING = pa.large_string()
_GATHER = 1 << 20  # bytes of small chunks that make one batch


class Batch(NamedTuple):
    """Documents that are not empty. No array has nulls."""

    text: pa.Array
    id: pa.Array
    lang: pa.Array
    source: pa.Array
    position: Array
    guessed: Array  # whether the language is

    def rows(self, chosen: slice | Array) -> "Batch":
        if isinstance(chosen, slice):
            return Batch(*(column[chosen] for column in self))
        text, identifier, lang, source = (column.filter(chosen) for column in self[:4])
        return Batch(text, identifier, lang, source, self.position[chosen], self.guessed[chosen])


@contextlib.contextmanager
def naming_documents(batch: Batch) -> Iterator[None]:
    try:
        yield
    except TextRefusedError as error:
        source, identifier = batch.source[error.row].as_py(), batch.id[error.row].as_py()
        raise InputError(f"{source}, document {identifier!r}: {error}") from None


class _Rows:
    """Records parsed one by one, gathered across chunks so that tiny files do not each pay for a batch."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str, str, int]] = []
        self.size = 0

    def add(self, record: Record, chunk: Chunk, position: int, books: Books) -> None:
        books.with_id += bool(record.id)
        books.with_lang += bool(record.lang)
        books.repaired += record.repaired
        identifier = record.id or f"{_id_prefix(chunk)}{position}"
        lang = record.lang or chunk.source.lang or UNKNOWN_LANGUAGE
        self.rows.append((record.text, identifier, lang, chunk.source.name, position))
        self.size += len(record.text) + len(identifier)

    def flush(self) -> Iterator[Batch]:
        if self.rows:
            *strings, positions = zip(*self.rows, strict=True)
            self.rows, self.size = [], 0
            text, identifier, lang, source = (pa.array(column, STRING) for column in strings)
            yield Batch(text, identifier, lang, source, np.array(positions, np.int64), np.zeros(len(text), bool))


def parse_chunks(chunks: Iterable[Chunk], corpus: Corpus, books: Books) -> Iterator[Batch]:
    for batch in _parse(chunks, corpus, books):
        has_text = pc.binary_length(batch.text).to_numpy() > 0
        kept = int(has_text.sum())
        books.written += kept
        books.empty += len(has_text) - kept
        batch = batch if kept == len(has_text) else batch.rows(has_text)
        if kept and corpus.detect_lang:
            lang, guessed = guess_languages(batch.text, batch.lang)
            batch = batch._replace(lang=lang, guessed=guessed)
        if kept:
            yield batch


def _parse(chunks: Iterable[Chunk], corpus: Corpus, books: Books) -> Iterator[Batch]:
    rows = _Rows()
    for chunk in chunks:
        count = len(chunk.frames.starts)
        if not count:
            continue
        books.read += count
        books.longest = max(books.longest, int((chunk.frames.ends - chunk.frames.starts).max()))
        columns = chunk.parser.columns(chunk) if chunk.is_plain else None
        if columns is not None:
            yield from rows.flush()
            yield _complete(columns, chunk, books)
            continue
        for index, position in enumerate(chunk.positions.tolist()):
            try:
                chunk.check_limits(index, corpus)
                rows.add(chunk.parser.record(chunk, index), chunk, position, books)
            except BadRecordError as error:
                _reject(error, chunk, position, corpus, books)
        if rows.size >= _GATHER:
            yield from rows.flush()
    yield from rows.flush()


def _reject(error: BadRecordError, chunk: Chunk, position: int, corpus: Corpus, books: Books) -> None:
    if corpus.on_error == "skip" and not error.fatal:
        books.rejected += 1
        books.rejections.append(Rejection(chunk.source.name, position, str(error), chunk.start))
        return
    number = lines_before(chunk.source.path, chunk.start) + position
    remedy = "Mend the file: the records after this one cannot be told apart."
    remedy = remedy if error.fatal else "Mend the record, or give --on-error skip to leave it out."
    raise InputError(f"{chunk.source.path}, {chunk.parser.noun} {number}: {error}. {remedy}")


def _id_prefix(chunk: Chunk) -> str:
    return f"{chunk.source.name}@{chunk.start}:" if chunk.start else f"{chunk.source.name}:"


def _empty_as_null(labels: pa.Array) -> pa.Array:
    is_empty = np.diff(np.frombuffer(labels.buffers()[1], np.int64, len(labels) + 1, 8 * labels.offset)) == 0
    return pc.if_else(is_empty, None, labels) if is_empty.any() else labels


def _complete(columns: Columns, chunk: Chunk, books: Books) -> Batch:
    identifier, lang = map(_empty_as_null, columns[1:])
    books.with_id += len(identifier) - identifier.null_count
    books.with_lang += len(lang) - lang.null_count
    if identifier.null_count:
        made = pc.utf8_replace_slice(pa.array(chunk.positions).cast(STRING), 0, 0, _id_prefix(chunk))
        identifier = pc.coalesce(identifier, made)
    source = pa.repeat(pa.scalar(chunk.source.name, STRING), len(lang))
    lang = lang.fill_null(chunk.source.lang or UNKNOWN_LANGUAGE) if lang.null_count else lang
    return Batch(columns.text, identifier, lang, source, chunk.positions, np.zeros(len(lang), bool))
