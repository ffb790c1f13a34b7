"""Dropping candidates in rounds, until they fit.

Where two can stand in for each other, neither seems to be worth anything. So a round drops only a part of the excess,
and the next one measures again.
"""

import math
from collections.abc import Callable

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.word_train.losses import Tally
from tokpipe.workers.progress import showing_progress

DROPPED_PER_ROUND = 0.35  # of the excess
LEAST_DROPPED = 0.02  # of the room, so that the rounds end
MERGE_COUNT_DIVISOR = 10


def keep_best(
    tally: Callable[[Array], Tally], is_fixed: Array, is_optional: Array, merge_counts: Array, room: int
) -> Array:
    """Mark the fixed candidates, and the `room` optional ones that are worth the most.

    `tally` measures the candidates that a mask marks.
    """
    is_kept: Array = is_fixed | is_optional
    excess = max(0, int(is_optional.sum()) - room)
    least_dropped = math.ceil(LEAST_DROPPED * room)
    with showing_progress("Dropping candidates", excess, "candidate") as advance:
        while excess:
            worth = _worth(tally(is_kept), merge_counts)
            latest_first = np.flatnonzero(is_kept & is_optional)[::-1]  # of equals, the earlier merge stays
            worst_first = latest_first[np.argsort(worth[latest_first], kind="stable")]
            dropped = min(excess, max(least_dropped, math.ceil(DROPPED_PER_ROUND * excess)))
            is_kept[worst_first[:dropped]] = False
            excess -= dropped
            advance(dropped)
    return is_kept


def _worth(tally: Tally, merge_counts: Array) -> Array:
    """Estimate what each candidate saves on text that is not in the sample.

    The loss alone would have a small sample learned by heart, as a long word that occurs once saves many tokens there.
    So one occurrence of each candidate does not count. And a common part of words, which longer entries have put out
    of use in the sample, is still needed for new words. So its count as a merge adds a little.
    """
    loss_of_one = tally.losses // np.maximum(tally.occurrences, 1)
    worth: Array = tally.losses - loss_of_one + merge_counts // MERGE_COUNT_DIVISOR
    return worth
