"""Measuring a corpus or a dataset: exact totals first, then words in the passages that the totals let us draw."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit import totals as sums
from tokpipe.audit.sampling import Cursor, Windows, share_out
from tokpipe.audit.totals import BYTES, Totals
from tokpipe.audit.words import SAMPLED_BYTES, measure_words
from tokpipe.corpus.batches import Batch
from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Listing
from tokpipe.corpus.plan import Unit, plan_units
from tokpipe.corpus.rejected import Skipped
from tokpipe.corpus.scan import Block, Scan
from tokpipe.dataset.manifest import Manifest, Shard
from tokpipe.dataset.reader import open_shard, read_column
from tokpipe.dataset.shard import flat_ids
from tokpipe.runtime.output import Output
from tokpipe.runtime.pool import Link, run_tasks
from tokpipe.runtime.progress import stage
from tokpipe.settings import Corpus, WordCounting
from tokpipe.settings.fields import MB
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.arrays import slices

BLOCK_SIZE = 16 * MB


def measure_corpus(
    listing: Listing,
    corpus: Corpus,
    tokenizers: Sequence[Tokenizer],
    settings: WordCounting,
    workers: int,
    scratch: Path,
    skipped: Skipped,
) -> tuple[Totals, Totals, Books]:
    """The totals, the word sums and the books."""
    units = plan_units(listing.sources, corpus, BLOCK_SIZE)
    sums.load_kernels()
    for tokenizer in tokenizers:
        tokenizer._load_kernels()
    books, totals = Books(), Totals()
    first = Scan(functools.partial(_count_tokens, tokenizers), corpus, BLOCK_SIZE, scratch)
    blocks = dict(sorted(first.values("Counting tokens", units, workers, books, skipped), key=lambda pair: pair[0]))
    books.close(corpus)
    for rows in blocks.values():
        totals.add(rows)

    return totals, _words_in_source(corpus, units, BLOCK_SIZE, blocks, tokenizers, settings, workers, scratch), books


def _words_in_source(
    corpus: Corpus,
    units: list[Unit],
    block_size: int,
    blocks: dict[Block, dict[str, list[int]]],
    tokenizers: Sequence[Tokenizer],
    settings: WordCounting,
    workers: int,
    scratch: Path,
) -> Totals:
    windows = dict(zip(blocks, share_out([_sizes(rows) for rows in blocks.values()], settings), strict=True))
    idle: dict[int, list[int]] = {}
    for block in (block for block, found in windows.items() if not found):
        idle.setdefault(block.unit, []).append(block.number)
    numbers, words = {block.unit for block, found in windows.items() if found}, Totals()
    scan = Scan(functools.partial(_count_words, windows, tokenizers, settings), corpus, block_size, scratch)
    for _, rows in scan.values("Counting words", [u for u in units if u.number in numbers], workers, done=idle):
        words.add(rows)
    return words


def measure_dataset(
    folder: Path, manifest: Manifest, tokenizer: Tokenizer, settings: WordCounting, workers: int, source: Corpus | None
) -> tuple[Totals, Totals]:
    """The totals and the word sums. Without a `source`, the text is decoded from the shards."""
    shards, totals, words = manifest.shards(), Totals(), Totals()
    for shard in shards:
        totals.add(shard.languages)
    if source:
        blocks = {Block(shard.unit, shard.block): shard.languages for shard in manifest.blocks()}
        units, size = [part.unit for part in manifest.parts], manifest.recipe["shard_size"]
        return totals, _words_in_source(
            source, units, size, blocks, [tokenizer], settings, workers, Output(folder).scratch
        )
    windows = share_out([_sizes(shard.languages) for shard in shards], settings)
    tasks = [_ShardTask(shard, found) for shard, found in zip(shards, windows, strict=True) if found]
    tasks.sort(key=lambda task: -task.size)
    tokenizer._load_kernels()
    work = functools.partial(_count_shard_words, folder, manifest.recipe, tokenizer, settings)
    with (
        stage("Counting words", sum(task.size for task in tasks)) as advance,
        contextlib.closing(run_tasks(work, tasks, workers, advance)) as results,
    ):
        for rows in dict(results).values():
            words.add(rows)
    return totals, words


def _sizes(rows: dict[str, list[int]]) -> dict[str, int]:
    return {lang: row[BYTES] for lang, row in rows.items()}


def _count_tokens(tokenizers: Sequence[Tokenizer], block: Block, batches: Iterator[Batch]) -> dict[str, list[int]]:
    totals = Totals()
    for batch in batches:
        for rows in slices(batch.text):
            tokens = (np.diff(tokenizer._encode(batch.text[rows])[1]) for tokenizer in tokenizers)
            totals.add_documents(batch.lang[rows], batch.text[rows], *tokens)
    return totals.as_lists()


def _count_words(
    windows: dict[Block, dict[str, Windows]],
    tokenizers: Sequence[Tokenizer],
    settings: WordCounting,
    block: Block,
    batches: Iterator[Batch],
) -> dict[str, list[int]]:
    cursor, words = Cursor(windows.get(block, {})), Totals()
    for batch in batches:
        hits = cursor.hits(batch.lang, pc.binary_length(batch.text).to_numpy())
        words.add(measure_words(hits, functools.partial(_text_at, batch.text), settings.words, tokenizers))
    return words.as_lists()


def _text_at(texts: pa.Array, row: int) -> bytes:
    return bytes(texts[row].as_buffer())


class _ShardTask:
    def __init__(self, shard: Shard, windows: dict[str, Windows]) -> None:
        self.shard, self.windows = shard, windows
        self.size = sum(
            int(np.clip(found, 0, shard.languages[lang][BYTES]).sum(axis=1) @ [-1, 1])
            for lang, found in windows.items()
        )

    def __str__(self) -> str:
        return self.shard.name


def _count_shard_words(
    folder: Path,
    recipe: dict[str, int | None],
    tokenizer: Tokenizer,
    settings: WordCounting,
    task: _ShardTask,
    link: Link,
) -> Iterator[tuple[str, dict[str, list[int]]]]:
    text_only = slice(recipe["bos_id"] is not None, -1 if recipe["eos_id"] is not None else None)

    def decode(lists: pa.Array, row: int) -> bytes:
        ids = flat_ids(lists.slice(row, 1))[text_only]
        return tokenizer._spell(ids) if tokenizer._is_lossless else tokenizer.decode(ids).encode(errors="replace")

    cursor, words = Cursor(task.windows), Totals()
    with open_shard(folder, task.shard) as file:
        for group in range(file.num_row_groups):
            if hits := list(
                cursor.hits(read_column(file, group, "lang"), read_column(file, group, "bytes").to_numpy())
            ):
                document = functools.partial(decode, read_column(file, group, "input_ids"))
                rows = measure_words(hits, document, settings.words, [tokenizer])
                words.add(rows)
                link.advance(sum(int(row[SAMPLED_BYTES]) for row in rows.values()))
    yield task.shard.name, words.as_lists()
