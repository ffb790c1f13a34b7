"""BPE that starts from a word's characters. The merging itself is that of bpe_encode/.

The tokens that a word starts from are its *symbols*. A character without an entry becomes its bytes' tokens if there
are such, or else the unknown token if there is one. Or else it is lost.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int32s, UInt32s
from tokpipe.kernels.bpe_encode.lanes import LONGEST_LANE, MOST_RUNS, Lanes, make_lanes, merge_runs, read_run
from tokpipe.kernels.bpe_encode.merges import Merges, merge_ids
from tokpipe.kernels.bpe_encode.pair_table import PairTable
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.count.words import NOT_FOUND, WordIndex, value_of
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.simd import at, copy_run, put
from tokpipe.kernels.text.trie import NO_VALUE, ROOT, Trie, longest_match
from tokpipe.kernels.text.utf8 import read_point
from tokpipe.kernels.word_encode.tokens import NO_ID, Tokens, add_token, has_byte_tokens

STARTS_FROZEN = 1 << 30  # in `character_ids`, for a character that an entry of `frozen` starts with


class BpeTables(NamedTuple):
    """A BPE model over characters, as the kernel takes it."""

    character_ids: Int32s  # by code point: its id plus one, so that the table's unused pages stay untouched
    byte_ids: Int32s  # by byte: the token to fall back on, or NO_ID
    unknown_id: int  # or NO_ID
    fuses_unknown: bool  # a run of unknown characters is one token
    merges: Merges
    pair_table: PairTable
    frozen: Trie  # a trie of the entries that are taken whole wherever they stand, and never merged
    whole_entries: WordIndex  # those that a word becomes if it spells one, whatever the merges say


class BpeScratch(NamedTuple):
    """Memory for one word."""

    symbols: Tokens
    widths: Int32s
    tree: Int32s


class Waiting(NamedTuple):
    """One thread's words that are to be merged side by side."""

    symbols: UInt32s  # end to end
    lanes: Lanes


def make_waiting() -> Waiting:
    """Return room for as many words as the lanes take."""
    return Waiting(np.zeros(MOST_RUNS * LONGEST_LANE + OVERRUN, np.uint32), make_lanes())


def make_scratch(longest_word: int, with_places: bool) -> BpeScratch:
    """Return memory for a word of so many bytes."""
    size = longest_word + 1
    starts, ends = np.empty((2, size if with_places else 0), np.int64)
    symbols = Tokens(np.empty(size + OVERRUN, np.uint32), np.empty(0, np.int64), starts, ends)
    return BpeScratch(symbols, np.empty(size, np.int32), np.empty(4 * size, np.int32))


@inline
def _find_symbols(text: Array, i: int, end: int, tables: BpeTables, symbols: Tokens) -> tuple[int, int]:
    """Write the symbols of a word. Return how many they are, and how many characters are lost."""
    if len(tables.whole_entries.words.counts) > 0 and i < end:
        token = value_of(tables.whole_entries, text, i, end)
        if token != NOT_FOUND:
            return add_token(symbols, 0, token, i, end), 0
    count = lost = 0
    unknown_start = unknown_end = i  # an unknown token waits for the next entry, as it does in tokenizers
    while i < end:
        point, past = read_point(text, i, end)
        token = (at(tables.character_ids, point) & ~STARTS_FROZEN) - 1
        if at(tables.character_ids, point) & STARTS_FROZEN:
            frozen, frozen_end = longest_match(tables.frozen, ROOT, text, i, end)
            if frozen != NO_VALUE:
                token, past = frozen, frozen_end
        if token != NO_ID:
            if unknown_start < unknown_end:
                count = add_token(symbols, count, tables.unknown_id, unknown_start, unknown_end)
                unknown_start = unknown_end
            count = add_token(symbols, count, token, i, past)
        elif has_byte_tokens(tables.byte_ids, text, i, past):
            for place in range(i, past):
                count = add_token(symbols, count, at(tables.byte_ids, at(text, place)), place, place + 1)
        elif tables.unknown_id == NO_ID:
            lost += 1
        else:
            is_waiting = unknown_start < unknown_end
            if is_waiting and not tables.fuses_unknown:
                count = add_token(symbols, count, tables.unknown_id, unknown_start, unknown_end)
            if not (is_waiting and tables.fuses_unknown):
                unknown_start = i
            unknown_end = past
        i = past
    if unknown_start < unknown_end:
        count = add_token(symbols, count, tables.unknown_id, unknown_start, unknown_end)
    return count, lost


@inline
def _merge_alone(count: int, merges: Merges, scratch: BpeScratch, out: Tokens, written: int) -> int:
    """Merge the symbols of one word, of any length, and write its tokens. Return how many there are then."""
    symbols = scratch.symbols
    if count > 0:
        merge_ids(symbols.ids, scratch.widths, count, merges, scratch.tree)
    first = 0
    while first < count:
        past = first + at(scratch.widths, first)
        start = at(symbols.starts, first) if len(symbols.starts) else 0
        end = at(symbols.ends, past - 1) if len(symbols.starts) else 0
        written = add_token(out, written, at(symbols.ids, first), start, end)
        first = past
    return written


@inline
def _finish_runs(words: Waiting, count: int, past_word: int, tables: BpeTables, out: Tokens, written: int) -> int:
    """Merge the waiting words, which are the last `count` before `past_word`, and write their tokens."""
    merge_runs(words.lanes, count, words.symbols, tables.merges, tables.pair_table)
    for run in range(count):
        # Not straight into `out`, which has no room to spare.
        for k in range(read_run(words.lanes, run, words.symbols, 0)):
            put(out.ids, written, at(words.symbols, k))
            written += 1
        put(out.bounds, past_word - count + run + 1, written)
    return written


@kernel
def encode_bpe(words: Given, tables: BpeTables, waiting: Waiting, scratch: BpeScratch, out: Tokens) -> int:
    """Write the tokens of each word. Return how many characters are lost."""
    written = all_lost = 0
    runs = run_end = 0
    for word in range(len(words.starts)):
        count, lost = _find_symbols(words.text, at(words.starts, word), at(words.ends, word), tables, scratch.symbols)
        all_lost += lost
        goes_alone = count > LONGEST_LANE or len(out.starts) > 0  # a lane forgets where its tokens were
        if goes_alone or runs == MOST_RUNS:
            written = _finish_runs(waiting, runs, word, tables, out, written)
            runs = run_end = 0
        if goes_alone:
            written = _merge_alone(count, tables.merges, scratch, out, written)
            put(out.bounds, word + 1, written)
        else:
            put(waiting.lanes.runs.starts, runs, run_end)
            put(waiting.lanes.runs.sizes, runs, count)
            run_end = copy_run(waiting.symbols, run_end, scratch.symbols.ids, 0, count)
            runs += 1
    _finish_runs(waiting, runs, len(words.starts), tables, out, written)
    return all_lost
