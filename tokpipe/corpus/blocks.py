"""Grouping a unit's chunks into blocks, and setting a block aside in a file for another worker."""

import itertools
import pickle
import uuid
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from tokpipe.corpus.batches import parse_chunks
from tokpipe.corpus.books import Books
from tokpipe.corpus.chunks import Chunk
from tokpipe.settings import Corpus

CHUNK_SIZE = 1 << 21
CHUNKS_PER_BLOCK = 8  # at least. A block ends on a whole chunk, so large chunks would take it far past its size
_CHUNKS_AHEAD = 4


def chunk_size_for(block_size: int) -> int:
    return max(1, min(CHUNK_SIZE, block_size // CHUNKS_PER_BLOCK))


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


def read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Yield the chunks, which are read a few at a time. An error in reading still comes after those before it.

    A decompressor is a third faster while its window stays in the CPU's cache, which any other work drives it out of.
    """
    waiting: deque[Chunk] = deque()
    try:
        for chunk in chunks:
            waiting.append(chunk)
            has_large_record = not 0 < chunk.size <= 2 * CHUNK_SIZE  # one past the size limit has no bytes
            if len(waiting) == _CHUNKS_AHEAD or has_large_record:
                while waiting:
                    yield waiting.popleft()
    except Exception:
        yield from waiting
        raise
    yield from waiting


def write_spool(chunks: Iterator[Chunk], folder: Path, corpus: Corpus) -> Path:
    """Write a block's chunks to a new file in a folder, and return its path."""
    path = folder / uuid.uuid4().hex
    with open(path, "wb") as file:
        for chunk in chunks:
            _refuse_oversized_record(chunk, corpus)
            pickle.dump(chunk, file, pickle.HIGHEST_PROTOCOL)
    return path


def _refuse_oversized_record(chunk: Chunk, corpus: Corpus) -> None:
    """Raise at once, and not when another worker gets to it, if a chunk stands for a record past the size limit."""
    if not chunk.size:  # such a record's bytes are not kept
        list(parse_chunks([chunk], corpus, Books()))


def read_spool(path: Path) -> Iterator[Chunk]:
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)
