"""From chunks to batches of documents, with every record entered in the books."""

import contextlib
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.books import Books, Rejection
from tokpipe.corpus.chunks import WHOLE_FILE, BadRecordError, Chunk, Columns, Document, Example
from tokpipe.corpus.detection import guess_languages
from tokpipe.corpus.formats.json_values import without_surrogates
from tokpipe.corpus.generated_ids import generated_id_list, generated_ids
from tokpipe.corpus.kept import NO_VALUE, RawColumn, RawValue, TypedColumn, cell_value, typed_column, wrong_type_reason
from tokpipe.corpus.labels import rename_labels, tidy_label, tidy_labels
from tokpipe.corpus.language_total import UNKNOWN_LANGUAGE
from tokpipe.corpus.path_labels import folder_field
from tokpipe.corpus.signs import KEPT_VALUES, RENAMED, Sign, add_signs
from tokpipe.corpus.streams.lines import count_lines_before
from tokpipe.errors import InputError, TextRefusedError
from tokpipe.kernels.arrays import Array
from tokpipe.settings import Corpus
from tokpipe.settings.examples import ExampleMaker
from tokpipe.text.arrays import empty_as_null

_STRING = pa.large_string()
_GATHERED_SIZE = 1 << 20  # characters of documents that were parsed one by one, which make a batch
_WHOLE_FILE_REMEDY = "The whole file is one record: --text-unit or --separator splits it into documents."
# What --unescape replaces, in order. MADLAD-400 writes a backslash as \_, so the others' \\ is first made that.
_ESCAPES = ((r"\\", r"\_"), (r"\n", "\n"), (r"\r", "\r"), (r"\t", "\t"), (r"\_", "\\"))


class Batch(NamedTuple):
    """Documents that are not empty, as columns. Only the kept ones have nulls, and `id` if a scan needs no ids."""

    text: pa.Array
    id: pa.Array
    lang: pa.Array
    source: pa.Array  # the name of each document's file
    position: Array  # its line or row, from 1. In a range of a large file, it counts from the start of the range
    guessed: Array  # whether its language was guessed
    kept: Sequence[pa.Array] = ()  # a column for each of the corpus's kept fields
    examples: Sequence[Example] = ()  # for each document, if the corpus has conversations or pairs

    def rows(self, chosen: slice | Array) -> "Batch":
        """Return the documents in a slice, or those that a mask is true for."""
        if not isinstance(chosen, slice) and chosen.all():  # a filter would copy them
            return self

        def of(column: pa.Array) -> pa.Array:
            return column[chosen] if isinstance(chosen, slice) else column.filter(chosen)

        if isinstance(chosen, slice):
            examples = self.examples[chosen]
        else:
            examples = list(itertools.compress(self.examples, chosen))
        return Batch(
            text=of(self.text),
            id=of(self.id),
            lang=of(self.lang),
            source=of(self.source),
            position=self.position[chosen],
            guessed=self.guessed[chosen],
            kept=[of(column) for column in self.kept],
            examples=examples,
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
        if corpus.unescape:
            batch = batch._replace(text=_unescape(batch.text))
        if corpus.detect_lang:
            langs, guessed = guess_languages(_prose_of(batch), batch.lang)
            batch = batch._replace(lang=langs, guessed=guessed)
        if corpus.lang_map:
            batch = _apply_lang_map(batch, corpus, books)
        add_signs(books.signs, _kept_value_signs(batch, corpus))
        yield batch


def _prose_of(batch: Batch) -> pa.Array:
    """Return the texts to guess the language from. A chat template's own words would mislead."""
    if not batch.examples:
        return batch.text
    return pa.array([without_surrogates(example.prose)[0] for example in batch.examples], _STRING)


def _unescape(texts: pa.Array) -> pa.Array:
    for escape, character in _ESCAPES:
        texts = pc.replace_substring(texts, escape, character)
    return texts


def _apply_lang_map(batch: Batch, corpus: Corpus, books: Books) -> Batch:
    langs, renamed = rename_labels(batch.lang, dict(corpus.lang_map))
    if renamed:
        add_signs(books.signs, [Sign(RENAMED, batch.source[0].as_py(), times=renamed)])
    return batch._replace(lang=langs)


def _kept_value_signs(batch: Batch, corpus: Corpus) -> Iterator[Sign]:
    for field, column in zip(corpus.kept_fields, batch.kept, strict=True):
        if count := len(column) - column.null_count:
            yield Sign(KEPT_VALUES + field.name, source="", times=count)


def _parse_records(chunks: Iterable[Chunk], corpus: Corpus, books: Books) -> Iterator[Batch]:
    """Yield the good records, empty ones too. A chunk is parsed at once if it can be, and else record by record."""
    gathered = _GatheredDocuments()
    for chunk in chunks:
        add_signs(books.signs, chunk.signs)
        if not chunk.record_count:
            continue
        books.read += chunk.record_count
        record_sizes = chunk.frames.ends - chunk.frames.starts
        books.longest = max(books.longest, int(record_sizes.max()))
        if batch := _parse_at_once(chunk, corpus, books):
            yield from gathered.flush()
            yield batch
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
    return batch.rows(has_text)


def _from_folders(chunk: Chunk, corpus: Corpus) -> tuple[str | None, str | None]:
    """Return the id and the language that `key=value` folders give to the records that lack those fields."""
    path = chunk.source.path
    lang = folder_field(path, corpus.lang_field, corpus) if corpus.lang_field else None
    return folder_field(path, corpus.id_field or "id", corpus), lang


# The kept fields.


def raw_kept_columns(chunk: Chunk, corpus: Corpus) -> list[RawColumn]:
    """Return the kept fields of a chunk's records, before they have types. A bad record has no values."""
    columns = _parse_all(chunk, corpus)
    kept = _kept_of(_parse_each(chunk, corpus), corpus) if columns is None else columns.kept
    return _with_folder_values(kept, chunk, corpus)


def _kept_of(parsed: list[Document | BadRecordError], corpus: Corpus) -> list[RawColumn]:
    no_values = [NO_VALUE] * len(corpus.kept_fields)
    rows = [one.kept if isinstance(one, Document) and one.kept else no_values for one in parsed]
    return [RawColumn.of_values(values) for values in zip(*rows, strict=True)]


def _with_folder_values(columns: Sequence[RawColumn], chunk: Chunk, corpus: Corpus) -> list[RawColumn]:
    """Return a column for each kept field, with the value of any `key=value` folder where a record has none."""
    filled = []
    for number, field in enumerate(corpus.kept_fields):
        column = columns[number] if columns else RawColumn.missing(chunk.record_count)
        in_folder = folder_field(chunk.source.path, field.field, corpus)
        filled.append(column.filled_with(cell_value(in_folder)) if in_folder else column)
    return filled


def _typed(columns: list[RawColumn], corpus: Corpus) -> list[TypedColumn]:
    return [typed_column(column, field) for column, field in zip(columns, corpus.kept_fields, strict=True)]


# A chunk that is parsed at once.


def _parse_all(chunk: Chunk, corpus: Corpus) -> Columns | None:
    """A template takes Python's objects, so examples have no fast path."""
    return chunk.parser.parse_all(chunk) if chunk.is_plain and not corpus.examples else None


def _parse_at_once(chunk: Chunk, corpus: Corpus, books: Books) -> Batch | None:
    """Return a chunk's records as a batch, or None if one of them may be bad."""
    columns = _parse_all(chunk, corpus)
    if columns is None:
        return None
    kept = _typed(_with_folder_values(columns.kept, chunk, corpus), corpus)
    if any(column.is_wrong.any() for column in kept):
        return None
    return _batch_of_columns(columns, chunk, corpus, books)._replace(kept=[column.values for column in kept])


def _batch_of_columns(columns: Columns, chunk: Chunk, corpus: Corpus, books: Books) -> Batch:
    """Return the columns as a batch, with the missing ids and languages filled in."""
    count = len(columns.text)
    ids = empty_as_null(columns.id)
    langs = tidy_labels(empty_as_null(columns.lang), chunk.source, corpus)
    folder_id, folder_lang = _from_folders(chunk, corpus)
    if folder_id:
        ids = ids.fill_null(folder_id)
    if folder_lang:
        langs = langs.fill_null(folder_lang)
    books.with_id += count - ids.null_count
    books.with_lang += count - langs.null_count
    if ids.null_count and chunk.needs_ids:
        ids = pc.coalesce(ids, generated_ids(chunk))
    if langs.null_count:
        langs = langs.fill_null(chunk.source.lang or UNKNOWN_LANGUAGE)
    sources = pa.repeat(pa.scalar(chunk.source.name, _STRING), count)
    return Batch(columns.text, ids, langs, sources, chunk.positions, guessed=np.zeros(count, bool))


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
        self._kept: list[list[pa.Array]] = []  # by chunk and field
        self._examples: list[Example] = []

    def add(self, document: Document, identifier: str, chunk: Chunk, position: int) -> None:
        """Add a document, with a missing language filled in."""
        self._texts.append(document.text)
        self._ids.append(identifier)
        self._langs.append(document.lang or chunk.source.lang or UNKNOWN_LANGUAGE)
        self._sources.append(chunk.source.name)
        self._positions.append(position)
        if document.example:
            self._examples.append(document.example)
        self.size += len(document.text) + len(identifier)

    def add_kept(self, columns: list[pa.Array]) -> None:
        """Add the kept fields of the documents that one chunk has given."""
        self._kept.append(columns)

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
            kept=[pa.concat_arrays(parts) for parts in zip(*self._kept, strict=True)],
            examples=self._examples,
        )
        self._clear()
        yield batch


def _parse_one_by_one(chunk: Chunk, gathered: _GatheredDocuments, corpus: Corpus, books: Books) -> None:
    folder_id, folder_lang = _from_folders(chunk, corpus)
    parsed = _parse_each(chunk, corpus)
    if corpus.examples:
        parsed = [with_example(one, corpus.examples) if isinstance(one, Document) else one for one in parsed]
    if corpus.kept_fields:
        gathered.add_kept(_check_kept(parsed, chunk, corpus))
    generated = _ids_if_needed(parsed, chunk)
    for index, (document, position) in enumerate(zip(parsed, chunk.positions.tolist(), strict=True)):
        if isinstance(document, BadRecordError):
            _reject(document, chunk, position, corpus, books)
            continue
        lang = tidy_label(document.lang, chunk.source, corpus) if document.lang else folder_lang
        labelled = Document(document.text, document.id or folder_id, lang, example=document.example)
        if labelled.id:
            books.with_id += 1
        if labelled.lang:
            books.with_lang += 1
        books.repaired += document.repaired
        if document.example and document.example.signs:
            add_signs(books.signs, [Sign(kind, chunk.source.name) for kind in document.example.signs])
        gathered.add(labelled, labelled.id or generated[index], chunk, position)


def _ids_if_needed(parsed: list[Document | BadRecordError], chunk: Chunk) -> list[str]:
    """Return the chunk's generated ids, unless all its documents have their own. They may need lines counted."""
    return generated_id_list(chunk) if any(isinstance(one, Document) and not one.id for one in parsed) else []


def with_example(document: Document, maker: ExampleMaker) -> Document | BadRecordError:
    """Return a document with the example that its values make, or else why they make none."""
    if document.example_values is None:
        return BadRecordError("it is plain text, which has no conversation or pair in fields", may_hold_for_all=True)
    if not document.example_values:  # a blank row
        return document._replace(example=Example("", [], [], [], ""))
    try:
        example: Example = maker.make(document.example_values)
    except BadRecordError as error:
        return BadRecordError(str(error))  # without its traceback, which holds the record
    except RecursionError:
        return BadRecordError("its JSON is nested too deeply")
    repaired = 0
    try:
        example.text.encode()
    except UnicodeEncodeError:
        text, repaired = without_surrogates(example.text)
        example = example._replace(text=text)
    return Document(example.text, document.id, document.lang, repaired, document.kept, example=example)


def _parse_each(chunk: Chunk, corpus: Corpus) -> list[Document | BadRecordError]:
    parsed: list[Document | BadRecordError] = []
    for index in range(chunk.record_count):
        try:
            chunk.check_limits(index, corpus)
            parsed.append(chunk.parser.parse_one(chunk, index))
        except BadRecordError as error:
            error.__context__ = None  # which may hold a copy of the record
            parsed.append(error.with_traceback(None))
    return parsed


def _check_kept(parsed: list[Document | BadRecordError], chunk: Chunk, corpus: Corpus) -> list[pa.Array]:
    """Replace each document that has a value of the wrong type with an error. Return the others' kept columns."""
    raw_columns = _with_folder_values(_kept_of(parsed, corpus), chunk, corpus)
    typed_columns = _typed(raw_columns, corpus)
    for field, raw, typed in zip(corpus.kept_fields, raw_columns, typed_columns, strict=True):
        for index in np.flatnonzero(typed.is_wrong).tolist():
            if isinstance(parsed[index], Document):
                value = RawValue(raw.texts[index].as_py(), int(raw.kinds[index]))
                parsed[index] = BadRecordError(wrong_type_reason(field, value))
    is_good = pa.array([isinstance(one, Document) for one in parsed])
    return [typed.values.filter(is_good) for typed in typed_columns]


def _reject(error: BadRecordError, chunk: Chunk, position: int, corpus: Corpus, books: Books) -> None:
    """Enter a bad record in the books if it may be skipped, and else raise an InputError that names it."""
    if error.fatal:
        remedy = "Mend the file: the records after this one cannot be told apart."
    elif corpus.on_error != "skip" and error.may_hold_for_all:
        remedy = "--exclude leaves a file out, and --on-error skip a few such records."
    elif corpus.on_error != "skip":
        remedy = "Mend the record, or give --on-error skip to leave it out."
    else:
        books.rejected += 1
        reason = sys.intern(str(error))  # a block can have a million with the same one
        books.rejections.append(Rejection(chunk.source.name, position, reason, chunk.start))
        return
    if chunk.parser.position_noun == WHOLE_FILE:
        raise InputError(f"{chunk.source.path}: {error}. {_WHOLE_FILE_REMEDY} {remedy}")
    number = count_lines_before(chunk.source.path, chunk.start) + position
    raise InputError(f"{chunk.source.path}, {chunk.parser.position_noun} {number}: {error}. {remedy}")
