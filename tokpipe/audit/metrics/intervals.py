"""Ratios of sums over documents, with 95% confidence intervals."""

import math
from typing import NamedTuple

from tokpipe.audit.measuring.moments import ONE, total_of
from tokpipe.kernels.arrays import Array

CONFIDENCE = 0.95
_Z = 1.959964  # the normal distribution's quantile for that confidence
_SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # Student's t by degrees of freedom, where the series is poor
_EDGE_DIGITS = 6


class Estimate(NamedTuple):
    """A value and the edges of its interval. Whatever cannot be known is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def columns(self, name: str) -> dict[str, float | None]:
        """Return the three columns of a metric."""
        return {name: self.value, f"{name}_low": self._rounded(self.low), f"{name}_high": self._rounded(self.high)}

    def _rounded(self, edge: float | None) -> float | None:
        if edge is None or edge == self.value:
            return edge
        return round(edge, _EDGE_DIGITS)  # its last digits depend on the order of a sum


def divide(top: float | None, bottom: float | None) -> float | None:
    """Return a quotient, or None if either number is unknown or the bottom is zero."""
    if top is None or not bottom:
        return None
    return top / bottom


def whole_number(value: float | None) -> float | None:
    """Return a value rounded to an integer. None and zero stay as they are."""
    return round(value) if value else value


def estimate_ratio(moments: Array, top: int, bottom: int, seen: float = 0.0, most: float = math.inf) -> Estimate:
    """Return the ratio of two measures' totals, with an interval by the delta method. Each document is a cluster.

    `seen` is the share of the whole that was measured, and `most` is the highest value that the ratio can have.
    """
    documents = int(total_of(moments, ONE))
    bottom_total = total_of(moments, bottom)
    if not bottom_total:
        return Estimate()
    value = total_of(moments, top) / bottom_total
    if seen >= 1:
        return Estimate(value, low=value, high=value)
    if documents < 2:
        return Estimate(value)
    squared_residuals = moments[top, top] - 2 * value * moments[top, bottom] + value**2 * moments[bottom, bottom]
    freedom = documents - 1
    variance = max(0.0, squared_residuals) * documents / freedom * (1 - seen)
    margin = _students_t(freedom) * math.sqrt(variance) / bottom_total
    return Estimate(value, low=max(0.0, value - margin), high=min(most, value + margin))


def _students_t(freedom: int) -> float:
    """Return the quantile of Student's t for CONFIDENCE, by a series in the degrees of freedom."""
    if freedom in _SMALL_T:
        return _SMALL_T[freedom]
    first_term = (_Z**3 + _Z) / (4 * freedom)
    second_term = (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    return _Z + first_term + second_term
