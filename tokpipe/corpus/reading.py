"""Reading a span as chunks: telling its source's format, and calling that format's reader."""

import contextlib
import functools
import pkgutil
from collections.abc import Generator, Iterable, Iterator

from tokpipe.corpus.chunks import Chunk
from tokpipe.corpus.digest import open_hashed
from tokpipe.corpus.formats.reader import OpenSpan, Reader, limit_to_sample, naming_damaged
from tokpipe.corpus.formats.table import FORMATS, is_named_archive, stated_format
from tokpipe.corpus.identifying import identify_format
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.corpus.streams.opening import IsArchiveError
from tokpipe.errors import InputError
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError
from tokpipe.storage.locations import open_source
from tokpipe.workers.freed_memory import keep_freed_memory


def read_span(
    span: Span, corpus: Corpus, chunk_size: int, facts: SpanFacts, *, with_digest: bool = False, examine: bool = True
) -> Generator[Chunk, None, None]:
    """Yield a span's records in chunks of about `chunk_size` bytes, and fill in `facts`."""
    keep_freed_memory()
    source = span.source
    with _naming_source(source), open_hashed(span, facts) if with_digest else open_source(source.path) as file:
        yield from read_open_span(OpenSpan(file, span, corpus, chunk_size, facts, examine))


def read_open_span(opened: OpenSpan) -> Generator[Chunk, None, None]:
    """Do what `read_span` does, for a file that is open. Each chunk takes along the signs that were found before it."""
    facts = opened.facts
    with naming_damaged(opened.span.source):
        for chunk in _read_any(opened):
            facts.stored += chunk.stored
            if facts.signs:
                chunk.signs = (*chunk.signs, *facts.signs)
                facts.signs.clear()
            yield chunk


def _read_any(opened: OpenSpan) -> Iterator[Chunk]:
    """Yield the chunks of a file of any format, or of an archive. That is known to be one before any chunk is made."""
    with contextlib.suppress(IsArchiveError):
        yield from _read_file(opened)
        return
    from tokpipe.corpus.members import read_archive  # with tarfile and zipfile, which most runs do not need

    try:
        yield from limit_to_sample(opened, read_archive(opened, read_open_span))
    except DamagedError as error:
        raise InputError(
            f"{opened.span.source.path} {error} --exclude leaves out an archive that is no data."
        ) from None


def _read_file(opened: OpenSpan) -> Iterator[Chunk]:
    found = identify_format(opened)
    reader = _import_reader(found.reader)
    if not (opened.depth and found.needs_random_access):
        yield from reader.read(opened)
        return
    from tokpipe.corpus.members import with_random_access

    with with_random_access(opened) as seekable:
        yield from reader.read(seekable)


def load_readers(sources: Iterable[Source], corpus: Corpus) -> None:
    """Import the readers that these sources are likely to need, and load their kernels."""
    stated = {None if is_named_archive(source.name) else stated_format(source.name, corpus) for source in sources}
    for candidate in FORMATS:
        may_be_recognised = None in stated and (candidate.opening is not None or candidate.is_plain_text)
        if candidate in stated or may_be_recognised:
            _import_reader(candidate.reader).load_kernels()


@functools.cache
def _import_reader(name: str) -> Reader:
    reader: Reader = pkgutil.resolve_name(name)
    return reader


@contextlib.contextmanager
def _naming_source(source: Source) -> Iterator[None]:
    """Say what it means that a listed file cannot be opened."""
    try:
        yield
    except PermissionError:
        raise InputError(f"{source.path} cannot be read: permission denied. Allow it, or leave it out.") from None
    except FileNotFoundError:
        source.check_unchanged()
        raise
