"""A corpus as the input of an audit."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace

import pyarrow.compute as pc

from tokpipe.audit.measuring.documents import (
    DocumentIds,
    DocumentSizes,
    Identities,
    PerBlock,
    Result,
    Sampled,
    ids_of_batch,
    round_trips,
    whole_windows,
)
from tokpipe.corpus.alignment import LangMap
from tokpipe.corpus.batches import Batch
from tokpipe.corpus.books import Books
from tokpipe.corpus.plan import Unit
from tokpipe.corpus.rejected import ScanLog
from tokpipe.corpus.scan import Block, Scan
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.text.passages import Windows
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.sizes import MB
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import slices
from tokpipe.text.hashes import text_hashes
from tokpipe.tokenizer import Tokenizer

BLOCK_SIZE = 16 * MB


@dataclass
class CorpusInput:
    """Reads the units of a corpus. The first pass, over all of them, fills in `blocks`, `books` and `scan_log`."""

    corpus: Corpus
    units: list[Unit]
    block_size: int
    scratch: Location | None
    resources: Resources
    blocks: list[Block] = field(default_factory=list)  # if these are given, there need be no first pass
    books: Books = field(default_factory=Books)
    scan_log: ScanLog = field(default_factory=ScanLog)
    after_first_pass: Callable[[], None] | None = None
    special_tokens: tuple[str, ...] = ()  # which the first pass counts where the text spells them out
    for_dataset: bool = False  # whether documents are to get the ids that they have in a dataset

    @property
    def lang_map(self) -> LangMap:
        return self.corpus.lang_map

    def scan(
        self, title: str, per_block: PerBlock[Result], only: Collection[Block] | None = None
    ) -> Iterator[tuple[Block, Result]]:
        on_batches = functools.partial(_run_on_batches, per_block)
        scan = Scan(on_batches, self.corpus, self.block_size, self.scratch, for_dataset=self.for_dataset)
        if only is None:
            return self._scan_all(title, replace(scan, special_tokens=self.special_tokens))
        return self._scan_some(title, scan, only)

    def _scan_all(self, title: str, scan: Scan[Result]) -> Iterator[tuple[Block, Result]]:
        for block, result in scan.values(title, self.units, self.resources, self.books, self.scan_log):
            self.blocks.append(block)
            yield block, result
        self.books.close(self.corpus, [span.source for unit in self.units for span in unit.spans if not span.start])
        if self.after_first_pass:
            self.after_first_pass()

    def _scan_some(self, title: str, scan: Scan[Result], wanted: Collection[Block]) -> Iterator[tuple[Block, Result]]:
        unwanted_by_unit: dict[int, list[int]] = {}
        for block in self.blocks:
            if block not in wanted:
                unwanted_by_unit.setdefault(block.unit, []).append(block.number)
        wanted_units = {block.unit for block in wanted}
        units = [unit for unit in self.units if unit.number in wanted_units]
        yield from scan.values(title, units, self.resources, done=unwanted_by_unit)


def _run_on_batches(per_block: PerBlock[Result], block: Block, batches: Iterator[Batch]) -> Result:
    documents = (_ReadDocuments(batch.rows(rows)) for batch in batches for rows in slices(batch.text))
    return per_block(block, documents)


class _ReadDocuments:
    """The `Documents` of a batch that was read from the corpus."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def batch(self) -> Batch:
        return self._batch

    def sizes(self) -> DocumentSizes:
        return DocumentSizes(self._batch.lang, pc.binary_length(self._batch.text).to_numpy())

    def ids(self, tokenizer: Tokenizer, is_chosen: Array) -> DocumentIds:
        return ids_of_batch(self._batch.rows(is_chosen), tokenizer)

    def windows(self, sampled: Sampled) -> tuple[Windows, Array]:
        return whole_windows(self._batch.text.take(sampled.rows), sampled)

    def text_hashes(self) -> Array:
        return text_hashes(self._batch.text)

    def identities(self, rows: Array) -> Identities:
        batch = self._batch
        return Identities(batch.id.take(rows), batch.position[rows], text_hashes(batch.text.take(rows)))

    def round_trips(self, rows: Array, tokenizer: Tokenizer) -> Array:
        return round_trips(self._batch.text.take(rows), tokenizer)
