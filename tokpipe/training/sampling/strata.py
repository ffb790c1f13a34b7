"""Telling corpora apart in a sample.

The sampler gives each label its share. To weigh corpora too, the name of each document's corpus is put before its
language's label. A *stratum* is one language of one corpus.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import pyarrow.compute as pc

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.settings.corpus import UNNAMED

Result = TypeVar("Result")
PerBlock = Callable[[Block, Iterator[Batch]], Result]
Mix = Mapping[str, float]  # the weight of each corpus. If it is empty, a label is just its language

_SEPARATOR = "/"  # which no corpus has in its name


class Stratum(NamedTuple):
    corpus: str
    lang: str


def stratum_of(label: str, mix: Mix) -> Stratum:
    return Stratum(*label.split(_SEPARATOR, 1)) if mix else Stratum(UNNAMED, label)


def with_strata(per_block: PerBlock[Result], corpus: str, block: Block, batches: Iterator[Batch]) -> Result:
    """Call `per_block` on a corpus's batches, labelled with their strata."""
    prefix = corpus + _SEPARATOR
    return per_block(block, (one._replace(lang=pc.utf8_replace_slice(one.lang, 0, 0, prefix)) for one in batches))
