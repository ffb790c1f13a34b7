"""The two passes of an audit: exact counts first, then words in the passages that those counts let us draw."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.audit.sampling import share_out
from tokpipe.audit.sources import DatasetSource, Documents, Source
from tokpipe.audit.subjects import WORDS, Subject
from tokpipe.audit.words import FEW_DOCUMENTS, CountWords, WordSums, merge_words
from tokpipe.corpus import totals as sums
from tokpipe.corpus.alignment import alignment_keys
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import LanguageTotal, Totals
from tokpipe.dataset import counts
from tokpipe.dataset.counts import Counts
from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import Shard
from tokpipe.dataset.shard_reader import open_shard
from tokpipe.kernels.jit import Array
from tokpipe.settings.auditing import Auditing
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import engine_of
from tokpipe.workers.executor import map_tasks

FOOTERS = 64  # per task
UNMERGED = 8  # tables of a language's words


class _Counted(NamedTuple):
    totals: dict[str, list[int]]
    counts: list[pa.Table]
    aligned: list[pa.Table]


@dataclass
class Measured:
    subjects: list[Subject]
    settings: Auditing
    blocks: dict[Block, dict[str, list[int]]] = field(default_factory=dict)  # in document order
    aligned: list[pa.Table] = field(default_factory=list)  # lang, key, and each subject's tokens under its number
    moments: dict[str, Array] = field(default_factory=dict)
    words: dict[str, pa.Table] = field(default_factory=dict)
    excerpts: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.counts = _new_counts(self.subjects)

    @functools.cached_property
    def totals(self) -> dict[str, LanguageTotal]:
        totals = Totals()
        for rows in self.blocks.values():
            totals.add(rows)
        return totals.by_language()

    def count_tokens(self, source: Source) -> None:
        _load_kernels(self.subjects)
        blocks = {}
        if isinstance(source, DatasetSource):
            blocks = {Block(shard.unit, shard.block): shard.languages for shard in source.manifest.blocks()}
            self.blocks = blocks
            if len(self.counts) == 1 and not self.settings.reference:
                return self._read_footers(source)
        found = {}
        for block, counted in source.scan("Counting tokens", functools.partial(_count, self.subjects, self.settings)):
            for whole, part in zip(self.counts, counted.counts, strict=True):
                whole.add(part)
            found[block] = counted._replace(counts=[])
        self.blocks = blocks or {block: found[block].totals for block in sorted(found)}
        self.aligned = [table for block in sorted(found) for table in found[block].aligned]
        return None

    def count_words(self, source: Source) -> None:
        sizes = [{lang: LanguageTotal(*row).bytes for lang, row in rows.items()} for rows in self.blocks.values()]
        few = frozenset(lang for lang, row in self.totals.items() if row.documents < FEW_DOCUMENTS)
        windows = {
            block: found for block, found in zip(self.blocks, share_out(sizes, self.settings), strict=True) if found
        }
        tables: dict[str, list[pa.Table]] = {lang: [] for lang in self.totals}
        rest: dict[str, dict[Block, WordSums]] = {lang: {} for lang in self.totals}
        for block, found in source.scan(
            "Counting words", CountWords(windows, self.subjects, self.settings, few), windows
        ):
            for lang, part in found.items():
                tables[lang] = [merge_words(tables[lang])] if len(tables[lang]) >= UNMERGED else tables[lang]
                tables[lang].append(part.words)
                rest[lang][block] = part._replace(words=None)
        for lang, parts in rest.items():
            # In a fixed order, so that sums of floats are the same for any number of workers.
            self.moments[lang] = functools.reduce(np.add, (parts[block].moments for block in sorted(parts)))
            self.words[lang] = merge_words(tables[lang]) if len(tables[lang]) > 1 else tables[lang][0]
            self.excerpts[lang] = min(part.excerpt for part in parts.values())[1]

    def _read_footers(self, source: DatasetSource) -> None:
        shards = source.manifest.shards()
        lots = [_Lot(shards[k : k + FOOTERS]) for k in range(0, len(shards), FOOTERS)]
        work = functools.partial(_sum_footers, source.folder, source.manifest.layout, source.tokenizer.vocab_size)
        for _, table in map_tasks("Counting tokens", work, lots, source.workers):
            self.counts[0].add(table)


class _Lot(NamedTuple):
    shards: list[Shard]

    def __str__(self) -> str:
        return self.shards[0].name


def _sum_footers(folder: Location, layout: Layout, vocab_size: int, lot: _Lot) -> pa.Table:
    whole = Counts(vocab_size)
    for shard in lot.shards:
        with open_shard(folder, shard, layout) as file:
            whole.add(counts.from_footer(file.metadata.metadata))
    return whole.as_table()


def _new_counts(subjects: list[Subject]) -> list[Counts]:
    return [Counts(subject.tokenizer.vocab_size) for subject in subjects if subject.tokenizer]


def _load_kernels(subjects: list[Subject]) -> None:
    sums.load_kernels()
    for tokenizer in (subject.tokenizer for subject in subjects if subject.tokenizer):
        engine_of(tokenizer).load_kernels()
        counts.load_kernels(tokenizer.dtype)


def _count(subjects: list[Subject], settings: Auditing, block: Block, parts: Iterator[Documents]) -> _Counted:
    totals, found, aligned = Totals(), _new_counts(subjects), []
    for part in parts:
        batch, lengths = part.batch(), {}
        totals.add_documents(batch.lang, batch.text, batch.guessed)
        for k, subject in enumerate(subjects):
            if subject.tokenizer:
                ids, starts, ends = part.ids(subject.tokenizer)
                found[k].add_documents(batch.lang, ids, starts, ends)
                lengths[str(k)] = ends - starts
            elif settings.reference and subject.name != WORDS:
                lengths[str(k)] = subject.lengths(batch.text)
        if settings.aligned_by:
            aligned.append(pa.table({"lang": batch.lang, "key": alignment_keys(batch, settings.aligned_by), **lengths}))
    return _Counted(totals.as_lists(), [one.as_table() for one in found], aligned)
