"""What tokens become under a shorter list of merges.

A token whose merge is undone falls into its two halves. Those were made earlier, so one pass in rank order is enough.
"""

from tokpipe.kernels.arrays import Int32s, Int64Rows
from tokpipe.kernels.bpe_encode.merges import LEFT, MERGE_COLUMNS, RESULT, RIGHT
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import at, put


@kernel
def undo_merges(merges: Int64Rows, kept: int, costs: Int32s) -> None:
    """Write to `costs`, which starts as all 1, how many tokens each id becomes under the first `kept` merges."""
    for row in range(MERGE_COLUMNS * kept, merges.size, MERGE_COLUMNS):
        result = at(merges, row + RESULT)
        left_cost = at(costs, at(merges, row + LEFT))
        right_cost = at(costs, at(merges, row + RIGHT))
        put(costs, result, left_cost + right_cost)
