"""The result of encoding."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class EncodedTexts(NamedTuple):
    """The ids of several texts, end to end. Text `i` has `ids[bounds[i]:bounds[i + 1]]`."""

    ids: NDArray[Any]
    bounds: NDArray[np.int64]

    def differs_from(self, expected: NDArray[Any]) -> NDArray[np.bool_]:
        """Return for each text whether it became anything but its one expected id."""
        first_ids = np.append(self.ids, 0)[self.bounds[:-1]]  # the last text may have no id
        differs: NDArray[np.bool_] = (np.diff(self.bounds) != 1) | (first_ids != expected)
        return differs
