"""Cutting text by any pattern, in two passes that each take one step for each byte.

A regex engine goes back when a way fails, which can take quadratic time or worse. Here a first automaton reads the text
backwards, and so knows at each character which ways will succeed from there: the character's *outlook*. A second reads
the outlooks forwards, always takes the way that the engine would have ended up with, and marks where parts start and
end. tokenizer/patterns/ makes the automata.

Each step waits for the one before, which would leave the CPU mostly idle. So a *tile* of text is run as several lanes
side by side, each from a guessed state. The start of each lane is then redone from the true state, until the two runs
agree. That mostly takes a step or two, and at worst the whole lane.

Stretches are copied end to end, with a symbol after each, so that short ones cost no more than long ones.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from llvmlite import ir

from tokpipe.kernels.arrays import Array, Bytes, Int64s, UInt16s, UInt32s
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.decorators import inline, intrinsic, kernel
from tokpipe.kernels.pretokenize.cuts import SPARE_CUTS, add_cuts
from tokpipe.kernels.pretokenize.symbols import END_OF_STRETCH, SYMBOLS, SymbolTable, to_symbols
from tokpipe.kernels.simd import VECTOR, at, bits_before, copy_run, put

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

CONTINUATION = -1  # in place of a class, for a byte that does not start a character

# The marks that a forward state has in its low bits. They are about the place before the byte that led to it.
STARTS_PART, ENDS_PART, _ENDS_STRETCH = 1, 2, 4
_MARK_BITS = 3
MOST_FORWARD_STATES = (1 << (16 - _MARK_BITS)) - SYMBOLS

_LANES = 16
_LANE = 272  # bytes. With a power of two, the lanes would compete for the same places in the CPU's cache.
_TILE = _LANES * _LANE
_GROUP = 8 * _TILE  # bytes of short stretches that are run together

_TEXT_END = 0  # the first outlook
_TEXT_START = SYMBOLS << _MARK_BITS  # the first forward state


class Tables(NamedTuple):
    """Both automata, with their states numbered from 0, in which each starts."""

    backward: Array  # by outlook and class: the outlook one character earlier
    forward: Array  # by outlook and forward state: the next forward state
    marks: Array  # likewise: whether a part ends, and whether one starts, before the character
    in_part: Array  # by forward state: whether the last character was kept


class Automaton(NamedTuple):
    """`moves` has a row for each outlook: the next outlook by symbol, then the next forward state by forward state.

    An outlook is known by where its row starts, and a forward state by its place in a row.
    """

    symbols: SymbolTable
    moves: UInt32s


class Scratch(NamedTuple):
    """Room for a group of stretches."""

    symbols: Bytes
    outlooks: UInt32s
    shifts: Int64s  # by stretch: its place in the text, less its place among the symbols
    states: UInt16s  # for one tile: the state before it, then the state after each byte
    marked: UInt16s  # for one tile: the places that have marks


class Cuts(NamedTuple):
    """The parts of some stretches, and for each stretch how many parts lie before it."""

    starts: Int64s
    ends: Int64s
    firsts: Int64s


class _Progress(NamedTuple):
    stretch: int
    begun: int  # parts
    finished: int


def make_automaton(table: SymbolTable, classes: Array, tables: Tables) -> Automaton:
    """Lay out the automata for the kernel. `classes` is by symbol."""
    backward, forward, marks, in_part = tables
    outlooks, states = forward.shape
    # The forward pass must skip a continuation byte. So each outlook has a second row, for the bytes before it.
    second_rows = outlooks + np.arange(outlooks)
    earlier = np.where(classes == CONTINUATION, second_rows[:, None], backward[:, classes])
    end_row = 2 * outlooks
    earlier[:, END_OF_STRETCH] = end_row
    by_symbol = np.vstack([earlier, earlier, earlier[_TEXT_END]]) * (SYMBOLS + states)

    codes = (SYMBOLS + np.arange(states)) << _MARK_BITS
    staying = np.broadcast_to(codes, forward.shape)
    at_end = _TEXT_START | _ENDS_STRETCH | (in_part * ENDS_PART)
    by_state = np.vstack([codes[forward] | marks, staying, at_end])
    return Automaton(table, np.hstack([by_symbol, by_state]).astype(np.uint32).ravel())


def make_scratch(longest_stretch: int, stretches: int) -> Scratch:
    size = max(longest_stretch + 1, _GROUP) + _TILE + PADDING
    return Scratch(
        symbols=np.empty(size, np.uint8),
        outlooks=np.empty(size, np.uint32),
        shifts=np.empty(stretches, np.int64),
        states=np.empty(_TILE + 1, np.uint16),
        marked=np.empty(_TILE + SPARE_CUTS, np.uint16),
    )


def make_cuts(text_size: int, stretches: int) -> Cuts:
    """Return room for a part at each byte. Memory that is never written to costs nothing."""
    return Cuts(np.empty(text_size + 1, np.int64), np.empty(text_size + 1, np.int64), np.zeros(stretches + 1, np.int64))


@intrinsic(int)
def _have_marks(call: "Call", states: "Argument", i: "Argument") -> Any:
    """Return a bit for each of the VECTOR states from `states[i]`, set where it has a mark."""
    builder = call.builder
    kind = ir.VectorType(ir.IntType(16), VECTOR)
    marks = builder.and_(call.load(states, i, kind), kind([(1 << _MARK_BITS) - 1] * VECTOR))
    return builder.bitcast(builder.icmp_unsigned("!=", marks, kind([0] * VECTOR)), ir.IntType(VECTOR))


@inline
def _copy_group(
    text: Array, starts: Array, ends: Array, first: int, table: SymbolTable, scratch: Scratch
) -> tuple[int, int]:
    """Write the symbols of one or more stretches from `first` on. Return the next stretch, and the symbols' number."""
    symbols = scratch.symbols
    past = first
    size = 0
    while past < len(starts) and (past == first or size + at(ends, past) - at(starts, past) < _GROUP):
        put(scratch.shifts, past, at(starts, past) - size)
        size = copy_run(symbols, size, text, at(starts, past), at(ends, past)) + 1
        past += 1
    to_symbols(symbols, size, table)
    for stretch in range(first, past):
        put(symbols, at(ends, stretch) - at(scratch.shifts, stretch), END_OF_STRETCH)
    return past, size


@inline
def _run_backward(tile: int, moves: Array, symbols: Array, outlooks: Array) -> None:
    """Write the outlooks of a tile, given the one after it."""
    for lane in range(1, _LANES):
        put(outlooks, tile + lane * _LANE, _TEXT_END)
    for first in range(tile + _LANE - 1, tile - 1, -1):
        for lane in range(_LANES):
            i = first + lane * _LANE
            put(outlooks, i, at(moves, at(outlooks, i + 1) + at(symbols, i)))
    for start in range(tile + _TILE - 2 * _LANE, tile - 1, -_LANE):
        for i in range(start + _LANE - 1, start - 1, -1):
            outlook = at(moves, at(outlooks, i + 1) + at(symbols, i))
            if outlook == at(outlooks, i):
                break
            put(outlooks, i, outlook)


@inline
def _run_forward(tile: int, moves: Array, outlooks: Array, states: Array) -> None:
    """Write the forward states of a tile, given the one before it."""
    for lane in range(1, _LANES):
        put(states, lane * _LANE, _TEXT_START)
    for first in range(_LANE):
        for lane in range(_LANES):
            i = first + lane * _LANE
            put(states, i + 1, at(moves, at(outlooks, tile + i) + (at(states, i) >> _MARK_BITS)))
    for start in range(_LANE, _TILE, _LANE):
        for i in range(start, start + _LANE):
            state = at(moves, at(outlooks, tile + i) + (at(states, i) >> _MARK_BITS))
            if state == at(states, i + 1):
                break
            put(states, i + 1, state)


@inline
def _list_marked(size: int, states: Array, marked: Array) -> int:
    """List the places that have marks, among the first `size` of a tile. Return their number."""
    last = -1
    for i in range(0, size, VECTOR):
        last = add_cuts(marked, last, i, bits_before(_have_marks(states, i + 1), size - i))
    return last + 1


@inline
def _write_parts(tile: int, count: int, progress: _Progress, scratch: Scratch, cuts: Cuts) -> _Progress:
    """Turn the marks of a tile into places in the text."""
    stretch, begun, finished = progress
    for k in range(count):
        i = at(scratch.marked, k)
        marks = at(scratch.states, i + 1)
        place = tile + i + at(scratch.shifts, stretch)
        put(cuts.ends, finished, place)
        finished += (marks & ENDS_PART) != 0
        put(cuts.starts, begun, place)
        begun += marks & STARTS_PART
        put(cuts.firsts, stretch + 1, begun)
        stretch += (marks & _ENDS_STRETCH) != 0
    return _Progress(stretch, begun, finished)


@kernel
def cut_stretches(text: Bytes, starts: Int64s, ends: Int64s, automaton: Automaton, scratch: Scratch, cuts: Cuts) -> int:
    """Write the parts of some stretches, and return their number."""
    stretch = parts = 0
    while stretch < len(starts):
        past, size = _copy_group(text, starts, ends, stretch, automaton.symbols, scratch)
        # The last tile runs on into whatever lies there. The last stretch's end makes the automaton forget it.
        last_tile = (size - 1) // _TILE * _TILE
        put(scratch.outlooks, last_tile + _TILE, _TEXT_END)
        for tile in range(last_tile, -1, -_TILE):
            _run_backward(tile, automaton.moves, scratch.symbols, scratch.outlooks)
        progress = _Progress(stretch, parts, parts)
        put(scratch.states, 0, _TEXT_START)
        for tile in range(0, size, _TILE):
            _run_forward(tile, automaton.moves, scratch.outlooks, scratch.states)
            count = _list_marked(min(size - tile, _TILE), scratch.states, scratch.marked)
            progress = _write_parts(tile, count, progress, scratch, cuts)
            put(scratch.states, 0, at(scratch.states, _TILE))
        stretch = past
        parts = progress.begun
    return parts
