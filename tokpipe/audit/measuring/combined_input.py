"""Several inputs of an audit as one, in their order."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from tokpipe.audit.measuring.documents import AuditInput, Documents, PerBlock, Result
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts, TotalsByLanguage, empty_counts
from tokpipe.corpus.alignment import LangMap
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals

_UNITS_PER_INPUT = 1 << 40  # more than any has, so that each one's units get numbers of their own


@dataclass(frozen=True)
class CombinedInput:
    """Reads the blocks of one input after another."""

    inputs: Sequence[AuditInput]

    @property
    def lang_map(self) -> LangMap:
        return ()  # only parallel text needs it, which is one input

    def scan(
        self, title: str, per_block: PerBlock[Result], only: Collection[Block] | None = None
    ) -> Iterator[tuple[Block, Result]]:
        for place, one in enumerate(self.inputs):
            own_blocks = None if only is None else _blocks_of(place, only)
            for block, result in one.scan(title, functools.partial(_run_on_block, per_block, place), own_blocks):
                yield _among_all(block, place), result


def combined_counts(subjects: list[Subject], of_inputs: Sequence[TokenCounts]) -> TokenCounts:
    """Return what a first pass over a `CombinedInput` would find, from what was found in each input."""
    blocks: dict[Block, TotalsByLanguage] = {}
    counts = empty_counts(subjects)
    for place, found in enumerate(of_inputs):
        blocks |= {_among_all(block, place): totals for block, totals in found.blocks.items()}
        for running, more in zip(counts, found.counts, strict=True):
            running.add(more.as_table())
    moments = [found.moments for found in of_inputs if found.moments is not None]
    left_out = Totals()
    for found in of_inputs:
        left_out.add(found.left_out)
    all_moments = sum(moments[1:], moments[0]) if moments else None
    return TokenCounts(blocks, lambda: counts, [], all_moments, left_out.by_language())


def _among_all(block: Block, place: int) -> Block:
    return Block(place * _UNITS_PER_INPUT + block.unit, block.number)


def _blocks_of(place: int, blocks: Collection[Block]) -> set[Block]:
    """Return those of all blocks that are one input's, as that numbers them."""
    own = (block for block in blocks if block.unit // _UNITS_PER_INPUT == place)
    return {Block(block.unit % _UNITS_PER_INPUT, block.number) for block in own}


def _run_on_block(per_block: PerBlock[Result], place: int, block: Block, documents: Iterator[Documents]) -> Result:
    return per_block(_among_all(block, place), documents)
