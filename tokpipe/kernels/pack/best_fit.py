"""Best-fit decreasing: each sequence, longest first, goes into the fullest row that has room for it.

The rows with room for the current length lie on a stack, the fullest on top. The others wait in a heap. As the length
falls, the roomiest of those come to fit, and they are fuller than any on the stack, so that stays in order.
"""

from tokpipe.kernels.arrays import Array, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, put

# A row is one number: its room in the high bits, and its own number in the low bits.
_ROW_BITS = 32
_ROW_MASK = (1 << _ROW_BITS) - 1


@kernel
def fit_into_rows(lengths: Int64s, row_length: int, stack: Int64s, heap: Int64s, rows: Int64s) -> int:
    """Write the row of each sequence to `rows`, and return the number of rows.

    `lengths` fall, from at most `row_length` to at least 1. All the arrays are of one size.
    """
    row_count = 0
    stack_size = 0
    heap_size = 0
    for i in range(len(lengths)):
        length = at(lengths, i)
        while heap_size and at(heap, 0) >> _ROW_BITS >= length:
            put(stack, stack_size, at(heap, 0))
            stack_size += 1
            heap_size -= 1
            _replace_top(heap, heap_size, at(heap, heap_size))
        if stack_size:
            stack_size -= 1
            row = at(stack, stack_size)
        else:
            row = row_length << _ROW_BITS | row_count
            row_count += 1
        put(rows, i, row & _ROW_MASK)
        _push(heap, heap_size, row - (length << _ROW_BITS))
        heap_size += 1
    return row_count


@inline
def _push(heap: Array, size: int, row: int) -> None:
    place = size
    while place and at(heap, (place - 1) // 2) < row:
        parent = (place - 1) // 2
        put(heap, place, at(heap, parent))
        place = parent
    put(heap, place, row)


@inline
def _replace_top(heap: Array, size: int, row: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and at(heap, child + 1) > at(heap, child):
            child += 1
        if at(heap, child) <= row:
            break
        put(heap, place, at(heap, child))
        place = child
    put(heap, place, row)
