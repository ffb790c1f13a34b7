"""Ratios of sums over documents, with 95% confidence intervals."""

import math
from typing import NamedTuple

from tokpipe.kernels.jit import Array

Z = 1.959964
_SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # Student's t by degrees of freedom, where the series is poor


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None

    def columns(self, name: str) -> dict[str, float | None]:
        # Their last digits depend on the order of a sum.
        low, high = (edge if edge is None or edge == self.value else round(edge, 6) for edge in self[1:])
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}


def ratio(moments: Array, top: int, bottom: int, seen: float = 0.0, most: float = math.inf) -> Estimate:
    """By the delta method, with each document as a cluster. `seen` is the share of the whole that was measured.

    `moments` has the summed products of the documents' measures, of which the first is 1.
    """
    count, total = int(moments[0, 0]), float(moments[0, bottom])
    if not total:
        return Estimate()
    value = float(moments[0, top]) / total
    if seen >= 1:
        return Estimate(value, value, value)
    if count < 2:
        return Estimate(value)
    squares = moments[top, top] - 2 * value * moments[top, bottom] + value**2 * moments[bottom, bottom]
    freedom = count - 1
    t = _SMALL_T.get(freedom, Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2))
    margin = t * math.sqrt(max(0.0, squares) * count / freedom * (1 - seen)) / total
    return Estimate(value, max(0.0, value - margin), min(most, value + margin))
