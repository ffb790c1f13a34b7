"""One pass over a corpus, on workers that read their own input.

A unit is read by one worker and cut into blocks as it goes. When too few tasks are waiting to keep the other
workers busy, it sets a block aside in a file for one of them, so they all work on even a single compressed file. Where
blocks are cut does not depend on who does them.
"""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tokpipe.corpus import text_signs
from tokpipe.corpus.batches import Batch, parse_chunks
from tokpipe.corpus.blocks import chunk_size_for, cut_blocks, read_ahead, read_spool, write_spool
from tokpipe.corpus.books import Books
from tokpipe.corpus.chunks import Chunk
from tokpipe.corpus.detection import load_detector
from tokpipe.corpus.formats.reader import MOST_EXAMINED
from tokpipe.corpus.generated_ids import LastingIds
from tokpipe.corpus.plan import SpanFacts, Unit
from tokpipe.corpus.probing import refuse_if_all_is_rejected
from tokpipe.corpus.reading import load_readers, read_span
from tokpipe.corpus.rejected import ScanLog
from tokpipe.errors import InputError
from tokpipe.log import log
from tokpipe.settings import Corpus, Resources
from tokpipe.storage.locations import Location
from tokpipe.workers.executor import run_tasks
from tokpipe.workers.progress import Advance, showing_progress
from tokpipe.workers.tasks import Link

Value = TypeVar("Value")

MOST_NOTES = 5  # that a scan logs about its sources
PROGRESS_STEP = 1 << 20  # stored bytes that a worker reads before it tells the parent


class Block(NamedTuple):
    """Which block: its unit's number, and its own number in that unit."""

    unit: int
    number: int


@dataclass(frozen=True)
class BlockDone(Generic[Value]):
    """What `per_block` returned for a block, and what became of the block's records."""

    block: Block
    value: Value
    books: Books


@dataclass(frozen=True)
class UnitRead:
    """A unit has been read to its end, and its sources were unchanged then. Its blocks may still be in work."""

    unit: int
    block_count: int
    facts: list[SpanFacts]  # for each of its spans


@dataclass(frozen=True)
class _UnitTask:
    """A unit to read."""

    unit: Unit
    done: set[int]  # the numbers of its finished blocks. It grows in the parent, so that a second attempt skips them

    def __str__(self) -> str:
        return str(self.unit)


@dataclass(frozen=True)
class _BlockTask:
    """A block that its unit's reader has set aside for another worker."""

    unit: Unit
    block: Block
    spool: Path

    def __str__(self) -> str:
        return str(self.unit)


@dataclass(frozen=True)
class Scan(Generic[Value]):
    """Calls `per_block` on the batches of each block of a corpus."""

    per_block: Callable[[Block, Iterator[Batch]], Value]
    corpus: Corpus
    block_size: int
    scratch: Location | None  # blocks are set aside here, if it is on a disk
    digests: bool = False  # whether to hash each span as it is read
    special_tokens: tuple[str, ...] = ()  # those that are counted where the text spells them out
    for_dataset: bool = False  # whether the ids that are generated must stay when a file grows
    needs_ids: bool = True  # or else a document that has none of its own may be left without

    # In the parent.

    def run(
        self,
        title: str,
        units: list[Unit],
        resources: Resources,
        books: Books | None,
        done: Mapping[int, Iterable[int]] = {},
        meanwhile: Callable[[], None] | None = None,
    ) -> Generator[BlockDone[Value] | UnitRead, None, None]:
        """Yield each result once, as it comes, and keep the books. The blocks in `done`, by unit, are skipped.

        For a second pass over the same input, give None as `books`: nothing is then counted or logged again.
        `meanwhile` is called once the workers are under way, for work that the parent would otherwise do after them.
        """
        if books is not None and units and not books.written:
            refuse_if_all_is_rejected(units[0].spans[0], self.corpus)
        tasks = {unit.number: _UnitTask(unit, set(done.get(unit.number, ()))) for unit in units}
        notes_left = 0 if books is None else MOST_NOTES
        with self._start_workers(title, list(tasks.values()), resources, meanwhile) as results:
            for result in results:
                if isinstance(result, UnitRead):
                    notes_left -= _log_notes(result.facts, notes_left)
                    yield result
                    continue
                finished = tasks[result.block.unit].done
                if result.block.number in finished:  # two attempts have both done it
                    continue
                finished.add(result.block.number)
                yield result
                if books is not None:
                    books.add(result.books)
                    books.check_budget(self.corpus, final=False)

    def values(
        self,
        title: str,
        units: list[Unit],
        resources: Resources,
        books: Books | None = None,
        scan_log: ScanLog | None = None,
        done: Mapping[int, Iterable[int]] = {},
    ) -> Iterator[tuple[Block, Value]]:
        """Yield each block with the value of `per_block` for it. The rest of what `run` yields goes into `scan_log`."""
        spans = {unit.number: unit.spans for unit in units}
        with contextlib.closing(self.run(title, units, resources, books, done)) as results:
            for result in results:
                if isinstance(result, BlockDone):
                    if scan_log is not None:
                        scan_log.add_rejections(result.books.rejections)
                    yield result.block, result.value
                elif scan_log is not None:
                    scan_log.spans += zip(spans[result.unit], result.facts, strict=True)

    @contextlib.contextmanager
    def _start_workers(
        self, title: str, tasks: list[_UnitTask], resources: Resources, meanwhile: Callable[[], None] | None
    ) -> Iterator[Iterator[BlockDone[Value] | UnitRead]]:
        """Run the tasks under a progress bar, and give their results as they come."""
        # Loaded here, so that forked workers need not, and only one process says that it compiles.
        load_readers((span.source for task in tasks for span in task.unit.spans), self.corpus)
        text_signs.load_kernels(self.special_tokens)
        if self.corpus.detect_lang:
            load_detector()
        stored_size = sum(task.unit.size for task in tasks)
        with showing_progress(title, max(1, stored_size)) as advance, self._spool_folder() as spool_folder:
            work = functools.partial(self._work, spool_folder)
            on_progress = _after_first_progress(meanwhile, advance) if meanwhile else advance
            with contextlib.closing(run_tasks(work, _largest_first(tasks), resources, on_progress)) as results:
                yield results

    @contextlib.contextmanager
    def _spool_folder(self) -> Iterator[Path]:
        if isinstance(self.scratch, Path):
            yield self.scratch
        else:
            with tempfile.TemporaryDirectory(prefix="tokpipe-") as folder:
                yield Path(folder)

    # In a worker.

    def _work(
        self, spool_folder: Path, task: _UnitTask | _BlockTask, link: Link
    ) -> Iterator[BlockDone[Value] | UnitRead]:
        try:
            if isinstance(task, _UnitTask):
                yield from self._read_unit(spool_folder, task, link)
            elif task.spool.exists():  # if not, an earlier attempt was killed with its result already sent
                yield self._do_block(task.block, read_spool(task.spool), link)
                task.spool.unlink()
        except InputError:
            _check_unchanged(task.unit)  # a file that is being written looks broken
            raise

    def _read_unit(self, spool_folder: Path, task: _UnitTask, link: Link) -> Iterator[BlockDone[Value] | UnitRead]:
        """Read a unit, and do each of its blocks or set it aside for another worker."""
        unit = task.unit
        facts = [SpanFacts() for _ in unit.spans]
        block_count = 0
        for chunks in cut_blocks(self._read_chunks(unit, facts), self.block_size):
            block = Block(unit.number, block_count)
            block_count += 1
            has_several_blocks = block_count > 1 or unit.estimated_size > self.block_size
            if block.number in task.done:
                link.advance(sum(chunk.stored for chunk in chunks))
            elif has_several_blocks and link.others_need_work():
                link.share(_BlockTask(unit, block, write_spool(chunks, spool_folder, self.corpus)))
            else:
                yield self._do_block(block, read_ahead(chunks), link)
        _check_unchanged(unit)
        yield UnitRead(unit.number, block_count, facts)

    def _read_chunks(self, unit: Unit, facts: list[SpanFacts]) -> Iterator[Chunk]:
        chunk_size = chunk_size_for(self.block_size)
        for number, (span, span_facts) in enumerate(zip(unit.spans, facts, strict=True)):
            examine = number < MOST_EXAMINED
            # Under the first rules, ids count from the start of their range, which the planner then never moves.
            has_lasting_ids = self.for_dataset and not self.corpus.has_first_rules
            lasting_ids = LastingIds(span, self.block_size) if has_lasting_ids else None
            chunks = read_span(span, self.corpus, chunk_size, span_facts, with_digest=self.digests, examine=examine)
            with contextlib.closing(chunks):
                for chunk in chunks:
                    chunk.lasting_ids = lasting_ids
                    chunk.needs_ids = self.needs_ids
                    yield chunk

    def _do_block(self, block: Block, chunks: Iterator[Chunk], link: Link) -> BlockDone[Value]:
        """Parse a block's chunks, and call `per_block` on the batches."""
        books = Books()
        batches = parse_chunks(_with_progress(chunks, link), self.corpus, books)
        value = self.per_block(block, text_signs.noting_signs(batches, self.corpus, self.special_tokens, books))
        return BlockDone(block, value, books)


def _largest_first(tasks: list[_UnitTask]) -> list[_UnitTask]:
    """Order the tasks. A file's ranges stay in their order, so that what a stopped run has finished is a head of it."""
    largest: dict[str, int] = {}
    for task in tasks:
        name = task.unit.spans[0].source.name
        largest[name] = max(largest.get(name, 0), task.unit.estimated_size)
    return sorted(tasks, key=lambda task: -largest[task.unit.spans[0].source.name])


def _after_first_progress(function: Callable[[], None], advance: Advance) -> Advance:
    """Return an `advance` that also calls a function, once, when there has been some progress."""
    once = functools.cache(function)

    def advance_and_call(amount: int) -> None:
        advance(amount)
        if amount:
            once()

    return advance_and_call


def _with_progress(chunks: Iterator[Chunk], link: Link) -> Iterator[Chunk]:
    """Yield the chunks, and advance the progress bar by those that have been used."""
    unreported = 0
    for chunk in chunks:
        yield chunk
        unreported += chunk.stored
        if unreported >= PROGRESS_STEP:
            link.advance(unreported)
            unreported = 0
    link.advance(unreported)


def _check_unchanged(unit: Unit) -> None:
    for span in unit.spans:
        span.source.check_unchanged()


def _log_notes(facts: list[SpanFacts], most: int) -> int:
    """Log up to `most` of the spans' notes, and return how many that was."""
    notes = [note for span_facts in facts for note in span_facts.notes][:most]
    for note in notes:
        log.warning("%s", note, extra={"notice": True})
    return len(notes)
