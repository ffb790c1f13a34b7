"""Grouping a unit's chunks into blocks, and setting a block aside in a file for another worker."""

import itertools
import pickle
import uuid
from collections.abc import Iterator
from pathlib import Path

from tokpipe.corpus.batches import parse_chunks
from tokpipe.corpus.books import Books
from tokpipe.corpus.chunks import Chunk
from tokpipe.settings import Corpus

CHUNK_SIZE = 1 << 21
FEWEST_CHUNKS = 8  # in a block. It ends with a whole chunk, so larger ones would take it far past its size


def chunk_size_for(block_size: int) -> int:
    return max(1, min(CHUNK_SIZE, block_size // FEWEST_CHUNKS))


def cut_blocks(chunks: Iterator[Chunk], block_size: int) -> Iterator[Iterator[Chunk]]:
    """Yield the chunks of each block. They are read as they are used, so use up a block before taking the next."""
    for first in chunks:
        yield _take_block(itertools.chain([first], chunks), block_size)


def _take_block(chunks: Iterator[Chunk], block_size: int) -> Iterator[Chunk]:
    """Yield chunks until they add up to a block."""
    size = 0
    for chunk in chunks:
        yield chunk
        size += chunk.size
        if size >= block_size:
            return


def write_spool(chunks: Iterator[Chunk], folder: Path, corpus: Corpus) -> Path:
    """Write a block's chunks to a new file in a folder, and return its path."""
    path = folder / uuid.uuid4().hex
    with open(path, "wb") as file:
        for chunk in chunks:
            if not chunk.size:
                # It may stand for a record past the size limit. Parsing refuses that now, before the rest is read.
                list(parse_chunks([chunk], corpus, Books()))
            pickle.dump(chunk, file, pickle.HIGHEST_PROTOCOL)
    return path


def read_spool(path: Path) -> Iterator[Chunk]:
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)
