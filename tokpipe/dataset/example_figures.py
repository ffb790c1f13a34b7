"""What a user wants to know of a dataset of examples: how much is trained on, and how long they are."""

from collections import Counter
from typing import Any

import numpy as np

from tokpipe.corpus.signs import SPELLED_IN_MESSAGE, TRAINED_TOKENS
from tokpipe.dataset.manifest import Manifest
from tokpipe.dataset.shard_reader import open_shard
from tokpipe.storage.locations import Location

_PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}


def trained_figures(manifest: Manifest) -> dict[str, Any]:
    """Return the figures that the manifest has. A dataset without a loss mask has none."""
    if not manifest.has_mask:
        return {}
    times = {kind: sign.times for kind, sign in manifest.books().signs.items()}
    trained = times.get(TRAINED_TOKENS, 0)
    return {
        "trained_tokens": trained,
        "trained_share": trained / max(1, manifest.totals()["tokens"]),
        "messages_with_special_tokens": times.get(SPELLED_IN_MESSAGE, 0),
    }


def length_percentiles(folder: Location, manifest: Manifest) -> dict[str, int]:
    """Return the least number of tokens that each of some shares of the documents is within."""
    documents: Counter[int] = Counter()  # by length
    for shard in manifest.shards():
        with open_shard(folder, shard, manifest.layout) as file:
            documents.update(file.read(["tokens"], use_threads=False)["tokens"].to_numpy().tolist())
    lengths = sorted(documents)
    within = 100 * np.cumsum([documents[length] for length in lengths])
    return {
        name: lengths[np.searchsorted(within, percent * documents.total())] for name, percent in _PERCENTILES.items()
    }
