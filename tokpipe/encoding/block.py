"""What a worker does with one block: encode its documents into a shard, and move that into place."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.corpus.signs import LOST_CHARACTERS, TRAINED_TOKENS, Sign, add_signs
from tokpipe.corpus.totals import Totals
from tokpipe.corpus.totals import load_kernels as load_totals_kernels
from tokpipe.dataset.column_values import EncodedBatch, encode_documents
from tokpipe.dataset.counts import Counts, as_footer
from tokpipe.dataset.counts import load_kernels as load_counts_kernels
from tokpipe.dataset.folder import SHARDS, shard_name
from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import BlockResult
from tokpipe.dataset.parquet.pages import load_kernels as load_parquet_kernels
from tokpipe.dataset.shard_writer import ShardWriter
from tokpipe.encoding.spelled_marks import spelled_marks
from tokpipe.kernels.machine_code.loading import preloading
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.files import sync
from tokpipe.storage.output import Output
from tokpipe.text.arrays import buffers, slices
from tokpipe.text.hashes import load_kernels as load_hash_kernels
from tokpipe.text.strings import SLICE
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.workers.spare_core import has_spare_core, second_thread


@dataclass(frozen=True)
class EncodeBlock:
    """The function that each worker is sent. It is called with a block and the batches of documents read from that."""

    tokenizer: Tokenizer
    recipe: Recipe
    layout: Layout
    output: Output

    def __call__(self, block: Block, batches: Iterator[Batch]) -> BlockResult:
        first_batch = next(batches, None)
        if first_batch is None:
            return BlockResult.without_documents(block.unit, block.number)

        totals = Totals()
        counts = Counts(self.tokenizer.vocab_size)
        signs: dict[str, Sign] = {}
        private_path = self.output.private_path()
        with private_path.open("wb") as file:
            writer = ShardWriter(file, self.layout)
            store = functools.partial(self._store, writer, totals, counts, signs)
            self._encode(itertools.chain([first_batch], batches), writer, store)
            writer.finish(as_footer(counts.as_table()))

        name = f"{SHARDS}/{shard_name(block.unit, block.number)}"
        sync(private_path)
        self.output.move_into_place(private_path, name)
        return BlockResult(
            unit=block.unit,
            block=block.number,
            file=name,
            size=writer.size,
            sha256=writer.sha256,
            token_digest=writer.token_digest,
            documents=writer.documents,
            tokens=writer.tokens,
            records={},  # the scan counts these, and the parent fills them in
            languages=totals.as_lists(),
            signs=list(signs.values()),
        )

    def _encode(self, batches: Iterator[Batch], writer: ShardWriter, store: Callable[[EncodedBatch], None]) -> None:
        """Encode and store a few megabytes at a time. Storing is nearly half of the work, and a spare core takes it."""
        with second_thread() as thread:
            for batch in batches:
                for documents in map(batch.rows, slices(batch.text)):
                    is_small = len(buffers(documents.text).data) <= SLICE  # large ones must not pile up in memory
                    if is_small and has_spare_core():
                        thread.call(functools.partial(store, encode_documents(documents, self.tokenizer, self.recipe)))
                    else:
                        thread.wait()
                        store(encode_documents(documents, self.tokenizer, self.recipe, out=writer.room_for_ids))

    def _store(
        self, writer: ShardWriter, totals: Totals, counts: Counts, signs: dict[str, Sign], encoded: EncodedBatch
    ) -> None:
        """Count some documents for the manifest and the report, and give their columns to the writer."""
        documents = encoded.documents
        starts = encoded.text_starts
        ends = encoded.text_ends
        totals.add_documents(documents.lang, documents.text, guessed=documents.guessed, tokens=ends - starts)
        counts.add_documents(documents.lang, encoded.ids, starts, ends)
        if self.recipe["allow_special"]:
            add_signs(signs, spelled_marks(encoded, engine_of(self.tokenizer).vocabulary))
        if encoded.lost:
            add_signs(signs, [Sign(LOST_CHARACTERS, source="", times=encoded.lost)])
        if encoded.mask is not None:
            add_signs(signs, [Sign(TRAINED_TOKENS, source="", times=int(encoded.mask.sum()))])
        writer.add(encoded.token_columns(self.layout), encoded.document_columns(self.layout))

    @preloading()
    def load_kernels(self) -> None:
        """Load the kernels that encoding calls. Call this before workers are forked, so that they start ready."""
        has_examples = bool(self.recipe["loss"])
        engine_of(self.tokenizer).load_kernels(allow_special=self.recipe["allow_special"] or has_examples)
        load_totals_kernels()
        load_hash_kernels()
        load_counts_kernels(self.tokenizer.dtype)
        load_parquet_kernels(self.layout.schema)
