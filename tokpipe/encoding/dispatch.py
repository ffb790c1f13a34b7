"""Having workers encode the blocks that a plan still lacks, and entering each result as it comes."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from tokpipe.corpus.scan import BlockDone, Scan, UnitRead
from tokpipe.corpus.signs import Sign
from tokpipe.dataset.manifest import BlockResult, Manifest, PlannedUnit
from tokpipe.dataset.state.journal import Journal
from tokpipe.dataset.state.receipts import Receipts
from tokpipe.encoding.block import EncodeBlock
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.corpus import keeping
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.document_marks import special_tokens_of


def encode_missing(
    plan: Manifest,
    journal: Journal,
    corpus: Corpus,
    tokenizer: Tokenizer,
    resources: Resources,
    receipt_prefix: str = "",
    meanwhile: Callable[[], None] | None = None,
) -> int:
    """Finish a plan's units, entering each result in the plan and in a receipt. Return the number of new shards."""
    waiting = {planned.number: planned for planned in plan.units if not planned.is_done}
    units = [planned.unit for planned in waiting.values()]
    blocks_done = {planned.number: list(planned.results) for planned in waiting.values() if planned.results}

    encode_block = EncodeBlock(tokenizer, plan.recipe, plan.layout, journal.output)
    encode_block.load_kernels()
    spelled = () if plan.recipe["allow_special"] or plan.has_mask else special_tokens_of(tokenizer)
    typed = keeping(corpus, plan.kept_fields)
    scratch = journal.output.scratch
    size = plan.recipe["shard_size"]
    scan = Scan(encode_block, typed, size, scratch, digests=True, special_tokens=spelled, for_dataset=True)
    shards_written = 0
    with (
        contextlib.closing(Receipts(journal, receipt_prefix)) as receipts,
        contextlib.closing(scan.run("Encoding", units, resources, plan.books(), blocks_done, meanwhile)) as results,
    ):
        for result in results:
            if isinstance(result, BlockDone):
                _enter_block(result, waiting[result.block.unit], receipts)
                if result.value.file:
                    shards_written += 1
            else:
                _enter_unit(result, waiting[result.unit], receipts)

    unfinished = [str(planned.unit) for planned in waiting.values() if not planned.is_done]
    if unfinished:
        raise AssertionError(f"blocks went missing in {unfinished}")
    return shards_written


def _enter_block(done: BlockDone[BlockResult], planned: PlannedUnit, receipts: Receipts) -> None:
    signs = [*done.books.signs.values(), *map(Sign._make, done.value.signs)]
    result = replace(done.value, records=done.books.counts(), signs=sorted(signs))
    receipts.note_block(result, done.books.rejections)
    planned.results[result.block] = result


def _enter_unit(result: UnitRead, planned: PlannedUnit, receipts: Receipts) -> None:
    planned.block_count = result.block_count
    planned.lines = [facts.lines for facts in result.facts]
    planned.digests = [str(facts.digest) for facts in result.facts]
    receipts.note_unit(planned)
