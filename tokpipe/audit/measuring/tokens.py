"""The first pass of an audit: exact counts of documents, bytes, characters and tokens."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.audit.measuring.chosen_languages import ALL_LANGUAGES, ChosenLanguages
from tokpipe.audit.measuring.dataset_input import DatasetInput, block_of
from tokpipe.audit.measuring.documents import AuditInput, Documents, PerBlock
from tokpipe.audit.measuring.moments import moments_of_tokens
from tokpipe.audit.measuring.subjects import WORDS, Subject
from tokpipe.corpus.alignment import LangMap, alignment_keys
from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.corpus.totals import load_kernels as load_totals_kernels
from tokpipe.dataset.counts import Counts, from_footer
from tokpipe.dataset.counts import load_kernels as load_counts_kernels
from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import Manifest, Shard
from tokpipe.dataset.opening import pin_of
from tokpipe.dataset.shard_reader import open_shard
from tokpipe.dataset.versions import Pin
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.machine_code.loading import preloading
from tokpipe.storage.locations import Location
from tokpipe.text.hashes import load_kernels as load_hash_kernels
from tokpipe.tokenizer import engine_of
from tokpipe.workers.executor import map_tasks

_TITLE = "Counting tokens"
_FOOTERS_PER_TASK = 64

TotalsByLanguage = dict[str, LanguageTotal]


@dataclass(frozen=True)
class TokenCounts:
    """What the first pass found."""

    blocks: dict[Block, TotalsByLanguage]  # in document order
    read_counts: Callable[[], list[Counts]]
    aligned: list[pa.Table]  # of parallel text: each document's lang, its key, and its tokens in each subject's column
    moments: Array | None = None  # see `moments_of_tokens`. None if the documents were not read
    left_out: TotalsByLanguage = field(default_factory=dict)  # the languages that were not chosen

    @functools.cached_property
    def counts(self) -> list[Counts]:
        """For each tokenizer. A dataset's are read at their first use, so that the word pass need not carry them."""
        return self.read_counts()

    @functools.cached_property
    def totals(self) -> TotalsByLanguage:
        """The sums over all blocks, sorted by label."""
        totals = Totals()
        for languages in self.blocks.values():
            totals.add(languages)
        return totals.by_language()

    def blocks_with(self, langs: Collection[str]) -> set[Block]:
        """Return the blocks that hold any of some languages."""
        wanted = set(langs)
        return {block for block, totals in self.blocks.items() if not wanted.isdisjoint(totals)}


def count_tokens(
    text: AuditInput, subjects: list[Subject], aligned_by: str | None, chosen: ChosenLanguages = ALL_LANGUAGES
) -> TokenCounts:
    """Count a text under each subject. With `aligned_by`, also keep each document's own number of tokens."""
    _load_kernels(subjects)
    found = _count_all_labels(text, subjects, aligned_by, chosen)
    left_out = {lang: total for lang, total in found.totals.items() if not chosen.has(lang)}
    if not left_out:
        return found
    blocks = {
        block: {lang: total for lang, total in totals.items() if lang not in left_out}
        for block, totals in found.blocks.items()
    }
    return replace(found, blocks=blocks, left_out=left_out)


def _count_all_labels(
    text: AuditInput, subjects: list[Subject], aligned_by: str | None, chosen: ChosenLanguages
) -> TokenCounts:
    """Count the tokens of at least the chosen languages, and the sizes of all."""
    per_block = functools.partial(_count_block, subjects, aligned_by, chosen, text.lang_map)
    if not isinstance(text, DatasetInput):
        return _count_by_reading(text, subjects, per_block)
    # The manifest has the sizes of the source, from which those of decoded text may differ.
    blocks = _stored_totals(text.manifest)
    has_other_tokenizers = any(subject.tokenizer for subject in subjects[1:])
    if has_other_tokenizers or aligned_by:
        return replace(_count_by_reading(text, subjects, per_block), blocks=blocks)
    return TokenCounts(blocks, lambda: [_count_from_footers(text)], aligned=[])


@preloading()
def _load_kernels(subjects: list[Subject]) -> None:
    """Load all the kernels of this pass, so that forked workers need not."""
    load_totals_kernels()
    load_hash_kernels()
    for subject in subjects:
        if subject.tokenizer:
            engine_of(subject.tokenizer).load_kernels()
            load_counts_kernels(subject.tokenizer.dtype)


def empty_counts(subjects: list[Subject]) -> list[Counts]:
    return [Counts(subject.tokenizer.vocab_size) for subject in subjects if subject.tokenizer]


# Counting by reading every document.


class _BlockCounts(NamedTuple):
    """The share of `TokenCounts` that a worker sends for one block."""

    totals: TotalsByLanguage
    counts: list[pa.Table]
    aligned: list[pa.Table]
    moments: Array


def _count_by_reading(text: AuditInput, subjects: list[Subject], per_block: PerBlock[_BlockCounts]) -> TokenCounts:
    counts = empty_counts(subjects)
    totals = {}
    aligned = {}
    moments = {}
    for block, found in text.scan(_TITLE, per_block):
        for running, table in zip(counts, found.counts, strict=True):
            running.add(table)
        totals[block] = found.totals
        aligned[block] = found.aligned
        moments[block] = found.moments
    in_order = sorted(totals)
    return TokenCounts(
        blocks={block: totals[block] for block in in_order},
        read_counts=lambda: counts,
        aligned=[table for block in in_order for table in aligned[block]],
        moments=np.sum([moments[block] for block in in_order], axis=0),
    )


def _count_block(
    subjects: list[Subject],
    aligned_by: str | None,
    chosen: ChosenLanguages,
    lang_map: LangMap,
    block: Block,
    all_documents: Iterator[Documents],
) -> _BlockCounts:
    totals = Totals()
    counts = empty_counts(subjects)
    aligned = []
    moments = np.zeros((1 + len(counts), 1 + len(counts)))
    for documents in all_documents:
        batch = documents.batch()
        totals.add_documents(batch.lang, batch.text, batch.guessed)
        is_chosen = chosen.mask(batch.lang)
        if not is_chosen.any():
            continue
        batch = batch.rows(is_chosen)
        lengths = {}
        for subject in subjects:
            if subject.tokenizer:
                encoded = documents.ids(subject.tokenizer, is_chosen)
                counts[subject.number].add_documents(batch.lang, encoded.ids, encoded.starts, encoded.ends)
                lengths[subject.column] = encoded.ends - encoded.starts
            elif aligned_by and subject.name != WORDS:
                lengths[subject.column] = subject.lengths(batch.text)
        moments += moments_of_tokens([lengths[subject.column] for subject in subjects if subject.tokenizer])
        if aligned_by:
            keys = alignment_keys(batch, aligned_by, lang_map)
            aligned.append(pa.table({"lang": batch.lang, "key": keys, **lengths}))
    return _BlockCounts(totals.by_language(), [running.as_table() for running in counts], aligned, moments)


# Taking the counts that a dataset has stored for its own tokenizer.


def _stored_totals(manifest: Manifest) -> dict[Block, TotalsByLanguage]:
    return {block_of(result): result.language_totals() for result in manifest.block_results()}


class _FooterTask(NamedTuple):
    """The shards whose footers one worker reads."""

    shards: list[tuple[Shard, Pin | None]]

    def __str__(self) -> str:
        first, _ = self.shards[0]
        return first.name


def _count_from_footers(dataset: DatasetInput) -> Counts:
    shards = [(shard, pin_of(dataset.manifest, shard)) for shard in dataset.manifest.shards()]
    firsts = range(0, len(shards), _FOOTERS_PER_TASK)
    tasks = [_FooterTask(shards[first : first + _FOOTERS_PER_TASK]) for first in firsts]
    vocab_size = dataset.tokenizer.vocab_size
    work = functools.partial(_sum_footers, dataset.folder, dataset.manifest.layout, vocab_size)
    counts = Counts(vocab_size)
    if len(tasks) == 1:  # starting a worker would take longer
        counts.add(work(tasks[0]))
        return counts
    for _, table in map_tasks(_TITLE, work, tasks, dataset.resources):
        counts.add(table)
    return counts


def _sum_footers(folder: Location, layout: Layout, vocab_size: int, task: _FooterTask) -> pa.Table:
    counts = Counts(vocab_size)
    for shard, pin in task.shards:
        with open_shard(folder, shard, layout, pin) as file:
            counts.add(from_footer(file.metadata.metadata))
    return counts.as_table()
