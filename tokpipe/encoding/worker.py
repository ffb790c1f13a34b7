"""What a worker does with a block: encode it into a shard, and publish that."""

import contextlib
from dataclasses import replace

from tokpipe.corpus.scan import BlockDone, Scan
from tokpipe.dataset.journal import Journal, Receipts
from tokpipe.dataset.manifest import Manifest
from tokpipe.encoding.block import EncodeBlock
from tokpipe.settings import Corpus, Resources
from tokpipe.tokenizer import Tokenizer


def encode_missing(
    manifest: Manifest, journal: Journal, corpus: Corpus, tokenizer: Tokenizer, workers: Resources, prefix: str = ""
) -> int:
    """Do the plan's unfinished units, with a receipt for each result. Returns the number of shards written."""
    parts = {part.unit.number: part for part in manifest.parts if not part.is_done}
    job = EncodeBlock(tokenizer, manifest.recipe, manifest.layout, journal.output)
    job.load_kernels()
    scan = Scan(job, corpus, manifest.recipe["shard_size"], journal.output.scratch, digests=True)
    done = {number: list(part.shards) for number, part in parts.items() if part.shards}
    books = manifest.books()
    written = 0
    with (
        contextlib.closing(Receipts(journal, prefix)) as receipts,
        contextlib.closing(
            scan.run("Encoding", [part.unit for part in parts.values()], workers, books, done)
        ) as results,
    ):
        for result in results:
            if isinstance(result, BlockDone):
                shard = replace(result.value, records=result.books.counts())
                receipts.note_shard(shard, result.books.rejections)
                parts[shard.unit].shards[shard.block] = shard
                written += bool(shard.file)
            else:
                part = parts[result.unit]
                part.blocks, part.digests = result.blocks, [str(findings.digest) for findings in result.findings]
                part.lines = [findings.lines for findings in result.findings]
                receipts.note_unit(part)
    if unfinished := [str(part.unit) for part in parts.values() if not part.is_done]:
        raise AssertionError(f"blocks went missing in {unfinished}")
    return written
