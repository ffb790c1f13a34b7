"""Reading a span as chunks: telling its source's format, and calling that format's reader."""

import contextlib
import functools
import pkgutil
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from tokpipe.corpus.chunks import BadRecordError, Chunk
from tokpipe.corpus.digest import open_hashed
from tokpipe.corpus.formats.reader import OpenSpan, Reader
from tokpipe.corpus.formats.table import FORMATS, Format, stated_format
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.corpus.streams.stream import Stream
from tokpipe.errors import InputError, UsageError
from tokpipe.settings import Corpus
from tokpipe.storage.compression import MAGIC_SIZE, DamagedError, find_codec, inflate
from tokpipe.storage.locations import open_source
from tokpipe.text.decoding import starts_with_ascii


def read_span(
    span: Span, corpus: Corpus, chunk_size: int, facts: SpanFacts, *, with_digest: bool = False
) -> Iterator[Chunk]:
    """Yield a span's records in chunks of about `chunk_size` bytes, and fill in `facts`."""
    source = span.source
    with _naming_source(source), open_hashed(span, facts) if with_digest else open_source(source.path) as file:
        reader = _import_reader(_identify_format(file, source, corpus).reader)
        for chunk in reader.read(OpenSpan(file, span, corpus, chunk_size, facts)):
            facts.stored += chunk.stored
            yield chunk


def load_readers(sources: Iterable[Source], corpus: Corpus) -> None:
    """Import the readers that these sources are likely to need, and load their kernels."""
    stated = {stated_format(source.name, corpus) for source in sources}
    for candidate in FORMATS:
        may_be_recognised = None in stated and candidate.opening is not None
        if candidate in stated or may_be_recognised:
            _import_reader(candidate.reader).load_kernels()


@functools.cache
def _import_reader(name: str) -> Reader:
    reader: Reader = pkgutil.resolve_name(name)
    return reader


@contextlib.contextmanager
def _naming_source(source: Source) -> Iterator[None]:
    """Turn what goes wrong in reading into an InputError that names the file."""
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


def _identify_format(file: BinaryIO, source: Source, corpus: Corpus) -> Format:
    """Return a file's format: by its magic bytes, else as stated, else by how its text opens. The file is rewound."""
    head = file.read(MAGIC_SIZE)
    file.seek(0)
    stated = stated_format(source.name, corpus)
    by_magic = _format_by_magic(head, stated)
    if by_magic is not None:
        return by_magic
    if stated is None:
        return _format_by_opening(file, source)
    codec = find_codec(head) if stated.needs_random_access else None
    if codec is not None:
        raise DamagedError(
            f"is wrapped in {codec.name}, but its format needs random access. Decompress it", remedy=False
        )
    return stated


def _format_by_magic(head: bytes, stated: Format | None) -> Format | None:
    is_plain_text = stated is not None and stated.is_plain_text
    for candidate in FORMATS:
        for magic in candidate.magic:
            could_be_a_word = is_plain_text and magic.isalnum()  # as Parquet's "PAR1" could
            if head.startswith(magic) and not could_be_a_word:
                return candidate
    return None


def _format_by_opening(file: BinaryIO, source: Source) -> Format:
    head = Stream(inflate(file.read, source.name)).peek()
    file.seek(0)
    for candidate in FORMATS:
        if candidate.opening is not None and starts_with_ascii(head, candidate.opening):
            return candidate
    raise UsageError(f"The name of {source.path} does not tell its format. Give --input-format.")
