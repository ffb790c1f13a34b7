"""How an audit sees its text, whether that is read from a corpus or decoded from a dataset."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from tokpipe.corpus.alignment import LangMap
from tokpipe.corpus.batches import Batch, naming_documents
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.text.passages import Ranges, Windows
from tokpipe.text.arrays import buffers
from tokpipe.tokenizer import Tokenizer, engine_of

Result = TypeVar("Result")


class DocumentSizes(NamedTuple):
    """The language of each document, and the bytes that it has in its source."""

    langs: pa.Array
    sizes: Array


class DocumentIds(NamedTuple):
    """The ids of some documents. Document `i` has `ids[starts[i]:ends[i]]`, which leaves out any BOS and EOS."""

    ids: Array
    starts: Array
    ends: Array


class Identities(NamedTuple):
    """What tells each of some documents from others."""

    ids: pa.Array
    positions: Array  # their lines or rows in their sources
    text_hashes: Array  # of the texts in their sources


class Sampled(NamedTuple):
    """The documents that passages overlap. Document `d` has the passages from `bounds[d]` to `bounds[d + 1]`."""

    rows: Array
    langs: Array  # by number
    sizes: Array  # in their sources
    bounds: Array
    drawn: Ranges  # for each passage, the bytes of its document

    def by_passage(self, values: Array) -> Array:
        """Return for each passage its document's value."""
        return np.repeat(values, np.diff(self.bounds))


class Documents(Protocol):
    """A few megabytes of documents."""

    def batch(self) -> Batch:
        """Return all their columns."""

    def sizes(self) -> DocumentSizes:
        """Return their languages and sizes, which may take far less reading than `batch`."""

    def ids(self, tokenizer: Tokenizer, is_chosen: Array) -> DocumentIds:
        """Return the ids under a tokenizer of those that a mask is true for."""

    def windows(self, sampled: Sampled) -> tuple[Windows, Array]:
        """Return the text around some passages, and the size of each of their documents' texts."""

    def text_hashes(self) -> Array:
        """Return the hash of each one's text in its source."""

    def identities(self, rows: Array) -> Identities:
        """Return what tells some from others."""

    def round_trips(self, rows: Array, tokenizer: Tokenizer) -> Array:
        """Return whether the ids of some decode to exactly their sources' text."""


# What a worker does with the documents of one block.
PerBlock = Callable[[Block, Iterator[Documents]], Result]


class AuditInput(Protocol):
    """The text that an audit reads, in blocks."""

    @property
    def lang_map(self) -> LangMap:
        """How its labels were renamed."""

    def scan(
        self, title: str, per_block: PerBlock[Result], only: Collection[Block] | None = None
    ) -> Iterator[tuple[Block, Result]]:
        """Run `per_block` on workers, for all blocks or for some. Yield each block and its result, in any order.

        Where it can, it starts the blocks in the order of `only`.
        """


def ids_of_batch(batch: Batch, tokenizer: Tokenizer) -> DocumentIds:
    """Return the ids of a batch. If the tokenizer refuses a text, the error names the document."""
    with naming_documents(batch):
        encoded = engine_of(tokenizer).encode(batch.text)
    return DocumentIds(encoded.ids, starts=encoded.bounds[:-1], ends=encoded.bounds[1:])


def whole_windows(texts: pa.Array, sampled: Sampled) -> tuple[Windows, Array]:
    """Return what `Documents.windows` does, given the whole texts of the sampled documents."""
    data, offsets = buffers(texts)
    return Windows(padded(data), origins=sampled.by_passage(offsets[:-1])), np.diff(offsets)


def round_trips(texts: pa.Array, tokenizer: Tokenizer) -> Array:
    """Return whether each text comes back unchanged when it is encoded and decoded."""
    engine = engine_of(tokenizer)
    encoded = engine.encode(texts)
    decoded = engine.decode_batch(encoded.ids.astype(np.int64), encoded.bounds)
    return np.array([back == text for back, text in zip(decoded, texts.to_pylist(), strict=True)], bool)
