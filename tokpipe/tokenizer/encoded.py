"""The result of encoding."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class EncodedTexts(NamedTuple):
    """The ids of several texts, end to end. Text `i` has `ids[bounds[i]:bounds[i + 1]]`."""

    ids: NDArray[Any]
    bounds: NDArray[np.int64]
    lost: int = 0  # characters that were dropped, as the model has no token for them

    def differs_from(self, expected: NDArray[Any]) -> NDArray[np.bool_]:
        """Return for each text whether it became anything but its one expected id."""
        first_ids = np.append(self.ids, 0)[self.bounds[:-1]]  # the last text may have no id
        differs: NDArray[np.bool_] = (np.diff(self.bounds) != 1) | (first_ids != expected)
        return differs


class PlacedTokens(NamedTuple):
    """The tokens of some pre-tokens or texts. Number `w` has those from `bounds[w]` up to `bounds[w + 1]`."""

    ids: NDArray[Any]
    bounds: NDArray[np.int64]
    # By token: its bytes in the pre-tokens' buffer, or its characters in its own text.
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
