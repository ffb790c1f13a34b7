"""What a format's module provides, and what it is given."""

import contextlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from tokpipe.corpus.chunks import BadRecordError, Chunk
from tokpipe.corpus.formats.field_names import is_usual_language_field
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.corpus.signs import LABEL_LIKE_FIELD, REPLACED_LABELS, Sign
from tokpipe.errors import InputError
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError

MOST_EXAMINED = 64  # files of a unit or an archive. Looking at each of a million tiny ones would slow them down


class OpenSpan(NamedTuple):
    """A span that is to be read."""

    file: BinaryIO  # its source as it is stored, at offset 0
    span: Span
    corpus: Corpus
    chunk_size: int  # the bytes of text to aim for in each chunk
    facts: SpanFacts  # for the reader to fill in
    examine: bool = True  # whether to look at the file's start for signs that it is misread
    can_reopen: bool = True  # by its path, which a member of an archive cannot
    depth: int = 0  # the number of archives that it lies within

    def note_sign(self, kind: str, detail: str = "") -> None:
        self.facts.signs.append(Sign(kind, self.span.source.name, detail))

    @property
    def looks_for_labels(self) -> bool:
        """Whether a field that holds the language, and is not read, would be worth a warning."""
        return self.examine and (self._replaces_labels or not self.span.source.lang)

    def note_label_field(self, name: str) -> None:
        if not self._replaces_labels:
            self.note_sign(LABEL_LIKE_FIELD, name)
        elif is_usual_language_field(name):  # which would have been read
            self.note_sign(REPLACED_LABELS, name)

    @property
    def _replaces_labels(self) -> bool:
        return bool(self.corpus.lang and not self.corpus.lang_field)


def _no_kernels() -> None:
    pass


class Reader(NamedTuple):
    """How a format is read.

    `read` raises DamagedError or BadRecordError for a file that it cannot read. It may be given a span that starts
    midway even if its format cannot be entered there, as the planner goes by a file's name alone.
    """

    read: Callable[[OpenSpan], Iterator[Chunk]]
    load_kernels: Callable[[], None] = _no_kernels  # calls those that reading and parsing need, before workers fork


@contextlib.contextmanager
def naming_damaged(source: Source) -> Iterator[None]:
    """Turn what is wrong with a file's content into an InputError that names the file."""
    try:
        yield
    except DamagedError as error:
        raise InputError(f"{source.path} {error}") from None
    except BadRecordError as error:
        raise InputError(f"{source.path}: {error}.") from None


def limit_to_sample(opened: OpenSpan, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Yield the chunks of a file that is read from its start: for a sample, only as many stored bytes as its slots."""
    is_sample = bool(opened.span.slots)
    opened.facts.from_start = is_sample
    for chunk in chunks:
        yield chunk
        if is_sample and opened.facts.stored >= opened.span.size:
            return
