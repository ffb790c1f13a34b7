"""Settling which buckets of each language are held out, and which are drawn."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.settings import Training
from tokpipe.training import defaults
from tokpipe.training.sampling import balance
from tokpipe.training.sampling.blocks import BucketRange
from tokpipe.training.sampling.buckets import BUCKETS
from tokpipe.training.sampling.strata import Mix
from tokpipe.training.sampling.survey import Survey

# A language's first bucket is held out even if it is too large, so that something is, up to this share of its text.
LARGEST_FIRST_BUCKET = 0.03


class Allocation(NamedTuple):
    """What each language gets of the sample."""

    ranges: dict[str, BucketRange]
    shares: dict[str, float]  # that the languages should have; a small one may have too little text for its own


def allocate(survey: Survey, settings: Training, mix: Mix) -> Allocation:
    """Choose each language's buckets, so that together they fit in --sample."""
    starts = {}
    running_sizes = {}  # by language: the bytes from its start up to and including each bucket
    for lang, bucket_sizes in sorted(survey.bucket_sizes.items()):
        if not bucket_sizes.any():
            continue
        documents = survey.seen[lang].documents
        starts[lang] = _held_out_buckets(bucket_sizes, documents, settings)
        is_available = np.arange(BUCKETS) >= starts[lang]
        running_sizes[lang] = np.cumsum(bucket_sizes * is_available)
    sizes = {lang: int(running[-1]) for lang, running in running_sizes.items()}
    shares = balance.target_shares(sizes, settings, mix)

    if settings.classic:
        stops = dict.fromkeys(sizes, _buckets_within(_pooled(running_sizes), settings.sample))
    else:
        allotted = balance.allot(settings.sample, shares, sizes)
        stops = {lang: _buckets_within(running_sizes[lang], allotted[lang]) for lang in sizes}
    if _draws_nothing(running_sizes, stops):
        # Not even one passage fits, so take the first bucket that has any.
        empty_buckets = _buckets_within(_pooled(running_sizes), 0)
        stops = dict.fromkeys(sizes, empty_buckets + 1)
    return Allocation({lang: BucketRange(starts[lang], stops[lang]) for lang in sizes}, shares)


def _held_out_buckets(bucket_sizes: Array, documents: int, settings: Training) -> int:
    """Return how many of a language's first buckets are held out."""
    size = int(bucket_sizes.sum())
    room = _held_out_room(size, documents, settings)
    if not room:
        return 0
    first_size = bucket_sizes[bucket_sizes > 0][0]
    if first_size <= size * LARGEST_FIRST_BUCKET:
        room = max(room, first_size)
    return _buckets_within(np.cumsum(bucket_sizes), room)


def _held_out_room(size: int, documents: int, settings: Training) -> float:
    """Return the bytes to hold out of a language that has so many bytes and documents."""
    room = defaults.holdout_share(settings) * size
    if settings.holdout:
        return room
    if size < defaults.TINY_BYTES or documents < defaults.TINY_DOCUMENTS:
        return 0
    return min(room, defaults.MOST_HELD_OUT)


def _buckets_within(running_sizes: Array, room: float) -> int:
    """Return how many buckets, from the first on, fit in so many bytes."""
    return int(np.searchsorted(running_sizes, room, "right"))


def _pooled(running_sizes: Mapping[str, Array]) -> Array:
    """Return the running sizes of all languages together."""
    pooled: Array = np.sum(list(running_sizes.values()), axis=0)
    return pooled


def _draws_nothing(running_sizes: Mapping[str, Array], stops: Mapping[str, int]) -> bool:
    return all(stop == 0 or running_sizes[lang][stop - 1] == 0 for lang, stop in stops.items())
