"""One pass over a corpus, on workers that read their own input.

A unit is read by one worker and cut into blocks as it goes. When other workers have nothing to do, it sets a
block aside in a file for one of them, so a single compressed file keeps them all busy. Where blocks are cut
does not depend on who does them.
"""

import contextlib
import functools
import itertools
import pickle
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tokpipe.corpus.batches import Batch, parse_chunks
from tokpipe.corpus.books import Books
from tokpipe.corpus.chunks import Chunk
from tokpipe.corpus.detection import detector
from tokpipe.corpus.formats import json
from tokpipe.corpus.listing import format_of
from tokpipe.corpus.plan import Findings, Unit
from tokpipe.corpus.reading import read_span
from tokpipe.corpus.rejected import Skipped
from tokpipe.errors import InputError
from tokpipe.kernels.parse import framing
from tokpipe.kernels.text import utf8
from tokpipe.log import log
from tokpipe.settings import Corpus, Resources
from tokpipe.storage.locations import Location
from tokpipe.workers.executor import run_tasks
from tokpipe.workers.progress import stage
from tokpipe.workers.tasks import Link

R = TypeVar("R")

CHUNK = 1 << 21
MOST_NOTES = 5


class Block(NamedTuple):
    unit: int
    number: int


@dataclass(frozen=True)
class BlockDone(Generic[R]):
    block: Block
    value: R
    books: Books


@dataclass(frozen=True)
class UnitRead:
    """The unit's files were unchanged when their last byte had been read. Its blocks may still be in work."""

    unit: int
    blocks: int
    facts: list[Findings]

    @property
    def findings(self) -> list[Findings]:  # SHIM
        return self.facts


@dataclass
class _UnitTask:
    unit: Unit
    done: set[int] = field(default_factory=set)  # grows in the parent, so that a second attempt skips them

    def __str__(self) -> str:
        return str(self.unit)


@dataclass(frozen=True)
class _BlockTask:
    unit: Unit
    block: Block
    spool: Path

    def __str__(self) -> str:
        return str(self.unit)


@dataclass(frozen=True)
class Scan(Generic[R]):
    job: Callable[[Block, Iterator[Batch]], R]
    corpus: Corpus
    block_size: int
    scratch: Location | None  # blocks are shared through here, if it is on a disk
    digests: bool = False

    def run(
        self,
        title: str,
        units: list[Unit],
        workers: Resources,
        books: Books | None,
        done: Mapping[int, Iterable[int]] = {},
    ) -> Generator[BlockDone[R] | UnitRead, None, None]:
        """Yield each result once, as it comes, and keep the books. The blocks in `done`, by unit, are skipped.

        A second pass over the same input gives no books, and says nothing that the first has said.
        """
        tasks = {unit.number: _UnitTask(unit, set(done.get(unit.number, ()))) for unit in units}
        largest_first = sorted(tasks.values(), key=lambda task: -task.unit.estimate)
        notes = 0
        _load_kernels(units, self.corpus)
        with (
            stage(title, max(1, sum(unit.size for unit in units))) as advance,
            self._spool_folder() as spool,
            contextlib.closing(
                run_tasks(functools.partial(self._work, Path(spool)), largest_first, workers, advance)
            ) as results,
        ):
            for result in results:
                if isinstance(result, UnitRead):
                    for note in (note for findings in result.findings for note in findings.notes):
                        if books and (notes := notes + 1) <= MOST_NOTES:
                            log.warning("%s", note, extra={"notice": True})
                    yield result
                elif result.block.number not in tasks[result.block.unit].done:
                    tasks[result.block.unit].done.add(result.block.number)
                    yield result
                    if books:
                        books.add(result.books)
                        books.check_budget(self.corpus, final=False)

    def values(
        self,
        title: str,
        units: list[Unit],
        workers: Resources,
        books: Books | None = None,
        skipped: Skipped | None = None,
        done: Mapping[int, Iterable[int]] = {},
    ) -> Iterator[tuple[Block, R]]:
        """As `run`, for a caller that keeps no receipts."""
        spans = {unit.number: unit.spans for unit in units}
        with contextlib.closing(self.run(title, units, workers, books, done)) as results:
            for result in results:
                if isinstance(result, BlockDone):
                    if skipped:
                        skipped.rejections += result.books.rejections
                    yield result.block, result.value
                elif skipped:
                    skipped.spans += zip(spans[result.unit], result.findings, strict=True)

    def _spool_folder(self) -> contextlib.AbstractContextManager[Path | str]:
        on_disk = isinstance(self.scratch, Path)
        return contextlib.nullcontext(str(self.scratch)) if on_disk else tempfile.TemporaryDirectory(prefix="tokpipe-")

    def _work(self, spool: Path, task: _UnitTask | _BlockTask, link: Link) -> Iterator[BlockDone[R] | UnitRead]:
        try:
            if isinstance(task, _UnitTask):
                yield from self._read_unit(spool, task, link)
            elif task.spool.exists():  # if not, an earlier attempt was killed with its result already sent
                yield self._do(task.block, _unspool(task.spool), link)
                task.spool.unlink()
        except InputError:
            for span in task.unit.spans:  # a file that is being written looks broken
                span.source.check_unchanged()
            raise

    def _do(self, block: Block, chunks: Iterator[Chunk], link: Link) -> BlockDone[R]:
        books = Books()
        return BlockDone(block, self.job(block, parse_chunks(_reporting(chunks, link), self.corpus, books)), books)

    def _read_unit(self, spool: Path, task: _UnitTask, link: Link) -> Iterator[BlockDone[R] | UnitRead]:
        unit = task.unit
        findings = [Findings(digest="" if self.digests else None) for _ in unit.spans]
        size = max(1, min(CHUNK, self.block_size // 8))
        chunks = itertools.chain.from_iterable(
            read_span(span, self.corpus, size, found) for span, found in zip(unit.spans, findings, strict=True)
        )
        blocks = 0
        for first in chunks:
            block, members = Block(unit.number, blocks), _up_to(self.block_size, first, chunks)
            if blocks in task.done:
                link.advance(sum(chunk.stored for chunk in members))
            elif (blocks or unit.estimate > self.block_size) and link.others_need_work():
                link.share(_BlockTask(unit, block, _spool(members, spool, self.corpus)))
            else:
                yield self._do(block, members, link)
            blocks += 1
        for span in unit.spans:
            span.source.check_unchanged()
        yield UnitRead(unit.number, blocks, findings)


def _up_to(size: int, first: Chunk, rest: Iterator[Chunk]) -> Iterator[Chunk]:
    for chunk in itertools.chain([first], rest):
        yield chunk
        size -= chunk.size
        if size <= 0:
            return


def _reporting(chunks: Iterator[Chunk], link: Link) -> Iterator[Chunk]:
    unreported = 0
    for chunk in chunks:
        yield chunk
        unreported += chunk.stored
        if unreported >= CHUNK // 8:
            link.advance(unreported)
            unreported = 0
    link.advance(unreported)


def _spool(chunks: Iterator[Chunk], scratch: Path, corpus: Corpus) -> Path:
    path = scratch / uuid.uuid4().hex
    with open(path, "wb") as file:
        for chunk in chunks:
            if not chunk.size:  # a record past the size limit must be refused now, before the rest of it is read
                list(parse_chunks([chunk], corpus, Books()))
            pickle.dump(chunk, file, pickle.HIGHEST_PROTOCOL)
    return path


def _unspool(path: Path) -> Iterator[Chunk]:
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def _load_kernels(units: list[Unit], corpus: Corpus) -> None:
    """Load them here, so that forked workers need not, and only one process says that it compiles."""
    kinds = {corpus.input_format or format_of(span.source.name) for unit in units for span in unit.spans}
    nothing, frames = np.zeros(0, np.uint8), framing.make_frames(0)
    framing.count_byte(nothing, framing.LF)
    utf8.is_utf8(b"")
    if kinds & {"json", "jsonl", None}:
        json.load_kernels()
    if kinds & {"csv", "tsv"}:
        framing.frame_csv(nothing, ord(","), True, True, frames)
    if corpus.detect_lang:
        detector()
    if "text" in kinds:
        framing.frame_lines(nothing, True, frames)
