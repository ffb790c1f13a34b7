"""From chunks to batches of documents, with every record entered in the books."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.books import Books, Rejection
from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document
from tokpipe.corpus.detection import UNKNOWN_LANGUAGE, guess_languages
from tokpipe.corpus.streams.lines import count_lines_before
from tokpipe.errors import InputError, TextRefusedError
from tokpipe.kernels.arrays import Array
from tokpipe.settings import Corpus

_STRING = pa.large_string()
_GATHERED_SIZE = 1 << 20  # characters of documents that were parsed one by one, which make a batch


class Batch(NamedTuple):
    """Documents that are not empty, as columns. No column has nulls."""

    text: pa.Array
    id: pa.Array
    lang: pa.Array
    source: pa.Array  # the name of each document's file
    position: Array  # its line or row, from 1. In a range of a large file, it counts from the start of the range
    guessed: Array  # whether its language was guessed

    def rows(self, chosen: slice | Array) -> "Batch":
        """Return the documents in a slice, or those that a mask is true for."""
        if isinstance(chosen, slice):
            return Batch(*(column[chosen] for column in self))
        return Batch(
            text=self.text.filter(chosen),
            id=self.id.filter(chosen),
            lang=self.lang.filter(chosen),
            source=self.source.filter(chosen),
            position=self.position[chosen],
            guessed=self.guessed[chosen],
        )


@contextlib.contextmanager
def naming_documents(batch: Batch) -> Iterator[None]:
    """Turn a tokenizer's refusal of one of the batch's texts into an InputError that names the document."""
    try:
        yield
    except TextRefusedError as error:
        source = batch.source[error.row].as_py()
        identifier = batch.id[error.row].as_py()
        raise InputError(f"{source}, document {identifier!r}: {error}") from None


def parse_chunks(chunks: Iterable[Chunk], corpus: Corpus, books: Books) -> Iterator[Batch]:
    """Yield the chunks' documents in order. Empty and rejected records are only counted."""
    for batch in _parse_records(chunks, corpus, books):
        batch = _drop_empty(batch, books)
        if not len(batch.text):
            continue
        if corpus.detect_lang:
            langs, guessed = guess_languages(batch.text, batch.lang)
            batch = batch._replace(lang=langs, guessed=guessed)
        yield batch


def _parse_records(chunks: Iterable[Chunk], corpus: Corpus, books: Books) -> Iterator[Batch]:
    """Yield the good records, empty ones too. A chunk is parsed at once if it can be, and else record by record."""
    gathered = _GatheredDocuments()
    for chunk in chunks:
        if not chunk.record_count:
            continue
        books.read += chunk.record_count
        record_sizes = chunk.frames.ends - chunk.frames.starts
        books.longest = max(books.longest, int(record_sizes.max()))
        columns = chunk.parser.parse_all(chunk) if chunk.is_plain else None
        if columns is not None:
            yield from gathered.flush()
            yield _batch_of_columns(columns, chunk, books)
        else:
            _parse_one_by_one(chunk, gathered, corpus, books)
            if gathered.size >= _GATHERED_SIZE:
                yield from gathered.flush()
    yield from gathered.flush()


def _drop_empty(batch: Batch, books: Books) -> Batch:
    has_text = pc.binary_length(batch.text).to_numpy() > 0
    kept = int(has_text.sum())
    books.written += kept
    books.empty += len(has_text) - kept
    return batch if kept == len(has_text) else batch.rows(has_text)


def _id_prefix(chunk: Chunk) -> str:
    """Return what stands before its position in the id of a document that has none of its own."""
    if chunk.start:
        return f"{chunk.source.name}@{chunk.start}:"
    return f"{chunk.source.name}:"


# A chunk that was parsed at once.


def _batch_of_columns(columns: Columns, chunk: Chunk, books: Books) -> Batch:
    """Return the columns as a batch, with the missing ids and languages filled in."""
    count = len(columns.text)
    ids = _empty_as_null(columns.id)
    langs = _empty_as_null(columns.lang)
    books.with_id += count - ids.null_count
    books.with_lang += count - langs.null_count
    if ids.null_count:
        numbers = pa.array(chunk.positions).cast(_STRING)
        prefixed = pc.utf8_replace_slice(numbers, start=0, stop=0, replacement=_id_prefix(chunk))
        ids = pc.coalesce(ids, prefixed)
    if langs.null_count:
        langs = langs.fill_null(chunk.source.lang or UNKNOWN_LANGUAGE)
    sources = pa.repeat(pa.scalar(chunk.source.name, _STRING), count)
    return Batch(columns.text, ids, langs, sources, chunk.positions, guessed=np.zeros(count, bool))


def _empty_as_null(labels: pa.Array) -> pa.Array:
    _, offsets_buffer, _ = labels.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int64, count=labels.offset + len(labels) + 1)[labels.offset :]
    is_empty = np.diff(offsets) == 0
    return pc.if_else(is_empty, None, labels) if is_empty.any() else labels


# A chunk that is parsed record by record.


class _GatheredDocuments:
    """Documents that were parsed one by one, gathered across chunks so that tiny files do not each pay for a batch."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.size = 0
        self._texts: list[str] = []
        self._ids: list[str] = []
        self._langs: list[str] = []
        self._sources: list[str] = []
        self._positions: list[int] = []

    def add(self, document: Document, chunk: Chunk, position: int) -> None:
        """Add a document, with a missing id or language filled in."""
        identifier = document.id or f"{_id_prefix(chunk)}{position}"
        self._texts.append(document.text)
        self._ids.append(identifier)
        self._langs.append(document.lang or chunk.source.lang or UNKNOWN_LANGUAGE)
        self._sources.append(chunk.source.name)
        self._positions.append(position)
        self.size += len(document.text) + len(identifier)

    def flush(self) -> Iterator[Batch]:
        """Yield the documents as one batch, if there are any, and start afresh."""
        if not self._texts:
            return
        batch = Batch(
            text=pa.array(self._texts, _STRING),
            id=pa.array(self._ids, _STRING),
            lang=pa.array(self._langs, _STRING),
            source=pa.array(self._sources, _STRING),
            position=np.array(self._positions, np.int64),
            guessed=np.zeros(len(self._texts), bool),
        )
        self._clear()
        yield batch


def _parse_one_by_one(chunk: Chunk, gathered: _GatheredDocuments, corpus: Corpus, books: Books) -> None:
    for index, position in enumerate(chunk.positions.tolist()):
        try:
            chunk.check_limits(index, corpus)
            document = chunk.parser.parse_one(chunk, index)
        except BadRecordError as error:
            _reject(error, chunk, position, corpus, books)
            continue
        if document.id:
            books.with_id += 1
        if document.lang:
            books.with_lang += 1
        books.repaired += document.repaired
        gathered.add(document, chunk, position)


def _reject(error: BadRecordError, chunk: Chunk, position: int, corpus: Corpus, books: Books) -> None:
    """Enter a bad record in the books if it may be skipped, and else raise an InputError that names it."""
    if error.fatal:
        remedy = "Mend the file: the records after this one cannot be told apart."
    elif corpus.on_error != "skip":
        remedy = "Mend the record, or give --on-error skip to leave it out."
    else:
        books.rejected += 1
        books.rejections.append(Rejection(chunk.source.name, position, str(error), chunk.start))
        return
    number = count_lines_before(chunk.source.path, chunk.start) + position
    raise InputError(f"{chunk.source.path}, {chunk.parser.position_noun} {number}: {error}. {remedy}")
