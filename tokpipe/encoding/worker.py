"""What a worker does with a block: encode it into a shard, and publish that."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus import totals as sums
from tokpipe.corpus.batches import Batch, naming_documents
from tokpipe.corpus.scan import Block, BlockDone, Scan
from tokpipe.corpus.totals import Totals
from tokpipe.dataset.counts import Counts, as_footer, load_kernels
from tokpipe.dataset.journal import Journal, Receipts
from tokpipe.dataset.manifest import SHARDS, Manifest, Shard, shard_name
from tokpipe.dataset.parquet import writer as parquet
from tokpipe.dataset.shard import HashedFile, ShardWriter, shard_schema
from tokpipe.kernels.jit import Array
from tokpipe.settings import Corpus, Resources
from tokpipe.storage.output import Output, sync
from tokpipe.text.arrays import id_lists, slices
from tokpipe.text.hashes import text_hashes
from tokpipe.tokenizer import Tokenizer


@dataclass(frozen=True)
class EncodeBlock:
    tokenizer: Tokenizer
    recipe: dict[str, Any]
    output: Output

    def __call__(self, block: Block, batches: Iterator[Batch]) -> Shard:
        first = next(batches, None)
        if first is None:
            return Shard(*block, None, 0, None, None, 0, 0, {}, {})
        totals, counts, private = Totals(), Counts(self.tokenizer.vocab_size), self.output.private_path()
        with private.open("wb") as raw:
            writer = ShardWriter(file := HashedFile(raw), self._schema)
            for batch in itertools.chain([first], batches):
                for rows in slices(batch.text):
                    writer.add(self._encode(batch.rows(rows), totals, counts, writer.room))
            writer.finish(as_footer(counts.as_table()))
        sync(private)
        name, size, sha256 = f"{SHARDS}/{shard_name(*block)}", file.size, file.sha256.hexdigest()
        self.output.publish(private, name)
        digest = writer.digest.hex()
        return Shard(*block, name, size, sha256, digest, writer.documents, writer.tokens, {}, totals.as_lists())

    @property
    def _schema(self) -> pa.Schema:
        return shard_schema(self.tokenizer.dtype)

    def _encode(self, batch: Batch, totals: Totals, counts: Counts, out: Array) -> pa.RecordBatch:
        bos, eos = self.recipe["bos_id"], self.recipe["eos_id"]
        with naming_documents(batch):
            ids, bounds = self.tokenizer._encode(batch.text, self.recipe["allow_special"], bos, eos, out)
        starts, ends = bounds[:-1] + (bos is not None), bounds[1:] - (eos is not None)
        totals.add_documents(batch.lang, batch.text, batch.guessed, ends - starts)
        counts.add_documents(batch.lang, ids, starts, ends)
        identifier, lang, source = (column.cast(pa.string()) for column in (batch.id, batch.lang, batch.source))
        columns = [identifier, lang, id_lists(ids, bounds), source, batch.position, pc.binary_length(batch.text)]
        columns += [np.diff(bounds).astype(np.int32), text_hashes(batch.text), batch.guessed]
        return pa.record_batch(columns, schema=self._schema)


def encode_missing(
    manifest: Manifest, journal: Journal, corpus: Corpus, tokenizer: Tokenizer, workers: Resources, prefix: str = ""
) -> int:
    """Do the plan's unfinished units, with a receipt for each result. Returns the number of shards written."""
    parts = {part.unit.number: part for part in manifest.parts if not part.is_done}
    tokenizer._load_kernels(manifest.recipe["allow_special"])
    sums.load_kernels()
    load_kernels(tokenizer.dtype)
    parquet.load_kernels(tokenizer.dtype)
    job = EncodeBlock(tokenizer, manifest.recipe, journal.output)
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
