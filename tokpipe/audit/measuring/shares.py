"""Shares of a text that add up over blocks and inputs, and may be unknown."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array

_DIGITS = 12  # the last ones depend on the order of a sum


class Share(NamedTuple):
    """A part of a whole. Where nothing is known, there is None in its place."""

    part: float
    whole: float


Shares = dict[str, Share | None]  # by language


def as_number(share: Share | None) -> float | None:
    if share is None:
        return None
    return round(share.part / share.whole, _DIGITS) if share.whole else 0.0


def sum_of(shares: Iterable[Share | None]) -> Share | None:
    """Return the share of all together, which is unknown if that of one is."""
    part = whole = 0.0
    for share in shares:
        if share is None:
            return None
        part += share.part
        whole += share.whole
    return Share(part, whole)


def sum_by_language(several: Iterable[Mapping[str, Share | None]]) -> Shares:
    sums: Shares = {}
    for shares in several:
        for lang, share in shares.items():
            sums[lang] = sum_of([sums.get(lang, Share(0, 0)), share])
    return sums


def of_documents(langs: pa.Array, parts: Array, wholes: Array) -> Shares:
    """Return the shares of some documents' languages, from a part and a whole for each document."""
    coded = langs.dictionary_encode()
    codes = coded.indices.to_numpy()
    shares = map(Share, np.bincount(codes, parts).tolist(), np.bincount(codes, wholes).tolist())
    return dict(zip(coded.dictionary.to_pylist(), shares, strict=False))
