"""Giving a partition its words."""

from tokpipe.kernels.arrays import Array, Bytes, Int16s, Int64s
from tokpipe.kernels.bpe_train.cells import BYTES, GAP, MARGIN, put_single
from tokpipe.kernels.bpe_train.lists import list_byte_pairs
from tokpipe.kernels.bpe_train.partitions import BLOCK_BITS, Partitions, close_group
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, prefetch, put

_WORDS_AHEAD = 32  # that are prefetched


@inline
def _prefetch_words(words: Words, order: Array, turn: int, step: int) -> None:
    """Ask for the bounds of a word that comes much later in `order`, and for the text of one half as far."""
    last = len(order) - 1
    later = at(order, min(turn + step * _WORDS_AHEAD, last))
    prefetch(words.bounds, later)
    prefetch(words.counts, later)
    sooner = at(order, min(turn + step * _WORDS_AHEAD // 2, last))
    prefetch(words.text, at(words.bounds, sooner))


@inline
def _note_block_runs(run_ends: Array, size: int, block_runs: Array) -> None:
    run = 0
    for first_cell in range(0, size, 1 << BLOCK_BITS):
        while at(run_ends, run) <= first_cell:
            run += 1
        put(block_runs, first_cell >> BLOCK_BITS, run)


@kernel
def fill_partition(
    partitions: Partitions,
    partition: int,
    words: Words,
    groups: Int16s,
    order: Int64s,
    byte_ids: Int64s,
    is_listed: Bytes,
) -> None:
    """Give a partition every n-th word of `order`, which is by group and count, and count its byte pairs.

    Those that `is_listed` marks get their lists.
    """
    cells = partitions.cells[partition]
    tallies = partitions.tallies[partition]
    change_keys = partitions.change_keys[partition]
    weights = partitions.weights[partition]
    put_single(cells, MARGIN - 1, GAP)
    size = MARGIN
    run = -1
    group = first_change = changes = 0
    for turn in range(partition, len(order), len(partitions.cells)):
        _prefetch_words(words, order, turn, len(partitions.cells))
        word = at(order, turn)
        count = at(words.counts, word)
        if run < 0 or count != partitions.run_counts[partition, run] or at(groups, word) != group:
            if at(groups, word) != group:
                close_group(partitions, partition, group, first_change, changes)
                group = at(groups, word)
                first_change = changes
            run += 1
            partitions.run_counts[partition, run] = count
            partitions.run_groups[partition, run] = group
        before = GAP
        for i in range(at(words.bounds, word), at(words.bounds, word + 1)):
            token = at(byte_ids, at(words.text, i))
            if before != GAP:
                pair = before * BYTES + token
                if not at(weights, pair) and count:
                    put(change_keys, changes, pair)
                    changes += 1
                put(weights, pair, at(weights, pair) + count)
                put(tallies, pair, at(tallies, pair) + 1)
            put_single(cells, size, token)
            size += 1
            before = token
        put_single(cells, size, GAP)
        size += 1
        partitions.run_ends[partition, run] = size
    close_group(partitions, partition, group, first_change, changes)
    _note_block_runs(partitions.run_ends[partition], size, partitions.block_runs[partition])
    list_byte_pairs(partitions, partition, size, is_listed)
