"""Drawing the sample and counting its words, without ever holding its text.

Each document read falls into one of many seeded buckets. A first pass weighs the buckets; the sample is as many
of the first buckets as fit. Where the whole is likely to fit, that pass counts words too and is the only one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit import totals as sums
from tokpipe.audit.totals import BYTES, DOCUMENTS, GUESSED, Totals
from tokpipe.corpus.batches import Batch
from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Listing
from tokpipe.corpus.plan import Findings, Span
from tokpipe.corpus.rejected import Skipped
from tokpipe.corpus.scan import Block, Scan
from tokpipe.errors import UsageError
from tokpipe.kernels.jit import Array
from tokpipe.kernels.simd import padded
from tokpipe.kernels.split import make_splitter, split_pieces
from tokpipe.kernels.words import STEP, WordCounter, Words
from tokpipe.runtime.locations import (
    Location,
)
from tokpipe.runtime.log import counted, log, some
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.settings.fields import format_size
from tokpipe.tokenizer import splits
from tokpipe.tokenizer.arrays import buffers, from_buffers
from tokpipe.tokenizer.pieces import split_by
from tokpipe.training.reads import BLOCK_SIZE, choose_reads, read_budget

BUCKET_BITS = 16
BUCKETS = 1 << BUCKET_BITS
PASSAGES, SHORTEST_PASSAGE = 256, 4096  # a sample has at least so many, unless they would be shorter
_CONTINUATIONS = bytes(range(0x80, 0xC0))


def count_pieces(counter: WordCounter, texts: pa.Array, split: str) -> None:
    chosen = splits.choose(split, "tokenizers")
    if isinstance(chosen, splits.Pattern):
        data, offsets = split_by(chosen, texts)
        counter.add(Words(padded(data), offsets, np.ones(len(offsets) - 1, np.int64)))
        return
    data, offsets = buffers(texts)
    text, splitter = padded(data), make_splitter(*chosen)
    bounds, ones, document = np.zeros(STEP + 1, np.int64), np.ones(STEP, np.int64), 0
    while document < len(texts):
        found, document = split_pieces(text, offsets, document, bounds, splitter)
        counter.add(Words(text, bounds[: found + 1], ones[:found]))
        bounds[0] = bounds[found]


def passages(texts: pa.Array, longest: int) -> tuple[pa.Array, Array]:
    """The texts with the long ones cut up, so that no one of them decides a sample; and the row that each is from."""
    data, offsets = buffers(texts)
    cuts = []
    for row in np.flatnonzero(np.diff(offsets) > longest):
        for place in range(offsets[row] + longest, offsets[row + 1], longest):
            before = data[place - SHORTEST_PASSAGE // 4 : place].tobytes()
            found = max(before.rfind(b" "), before.rfind(b"\n"))
            cuts.append(place - len(before) + (found if found >= 0 else len(before.rstrip(_CONTINUATIONS)) - 1))
    if not cuts:
        return texts, np.arange(len(texts))
    bounds = np.union1d(offsets, cuts)
    return from_buffers(data, bounds), np.searchsorted(offsets, bounds[:-1], "right") - 1


def _joined(texts: pa.Array, rows: Array, chosen: Array) -> tuple[pa.Array, Array]:
    """What was chosen of each document, as one text."""
    data, offsets = buffers(texts.filter(chosen))
    rows, firsts = np.unique(rows[chosen], return_index=True)
    return from_buffers(data, offsets[np.append(firsts, len(offsets) - 1)]), rows


class _Counted(NamedTuple):
    bucket_bytes: Array
    seen: dict[str, list[int]]
    taken: dict[str, list[int]]
    words: Words


@dataclass(frozen=True)
class _CountBlock:
    settings: Training
    buckets: int  # documents in the first so many are counted

    def __call__(self, block: Block, batches: Iterator[Batch]) -> _Counted:
        rng = np.random.PCG64([self.settings.seed, *block])
        bucket_bytes, seen, taken, counter = np.zeros(BUCKETS, np.int64), Totals(), Totals(), WordCounter()
        longest = max(self.settings.sample // PASSAGES, SHORTEST_PASSAGE)
        for batch in batches:
            seen.add_documents(batch.lang, batch.text, batch.guessed)
            text, rows = passages(batch.text, longest)
            buckets = (rng.random_raw(len(text)) >> np.uint64(64 - BUCKET_BITS)).astype(np.int64)
            np.add.at(bucket_bytes, buckets, pc.binary_length(text).to_numpy())
            chosen = buckets < self.buckets
            if chosen.any():
                text, rows = _joined(text, rows, chosen) if not chosen.all() else (batch.text, np.unique(rows))
                taken.add_documents(batch.lang.take(rows), text)
                count_pieces(counter, text, self.settings.split)
        return _Counted(bucket_bytes, seen.as_lists(), taken.as_lists(), counter.words())


class _Pass:
    def __init__(self) -> None:
        self.bucket_bytes = np.zeros(BUCKETS, np.int64)
        self.seen, self.taken, self.counter = Totals(), Totals(), WordCounter()

    def add(self, block: _Counted, most: int) -> None:
        self.bucket_bytes += block.bucket_bytes
        self.seen.add(block.seen)
        self.taken.add(block.taken)
        if self.bucket_bytes.sum() <= most:  # past that, the guess that all would fit was wrong
            self.counter.add(block.words)


def sample_words(
    listing: Listing, corpus: Corpus, settings: Training, workers: Resources, scratch: Location | None, skipped: Skipped
) -> tuple[Words, dict[str, Any]]:
    """The sample's words with their counts, and an account of it for training.json."""
    units = choose_reads(listing, corpus, settings)
    sums.load_kernels()
    _load_kernels(settings.split)

    def run(title: str, buckets: int, books: Books | None, most: int) -> _Pass:
        result = _Pass()
        scan = Scan(_CountBlock(settings, buckets), corpus, BLOCK_SIZE, scratch)
        for _, block in scan.values(title, units, workers, books, skipped if books else None):
            result.add(block, most)
        return result

    books, hopeful = Books(), sum(unit.estimate for unit in units) <= settings.sample
    result = run("Counting words" if hopeful else "Sampling", BUCKETS if hopeful else 0, books, settings.sample)
    if not books.read and any(span.windows for unit in units for span in unit.spans):
        budget = format_size(read_budget(settings))
        raise UsageError(f"No record starts in the {budget} that the sampler may read. Raise --read-budget.")
    books.close(corpus)
    filled = np.cumsum(result.bucket_bytes)
    if not hopeful or filled[-1] > settings.sample:
        fitting, first_used = np.searchsorted(filled, [settings.sample, 0], "right")
        result = run("Counting words", int(max(fitting, first_used + 1)), None, int(filled[-1]))
    words = result.counter.words()
    return words, _account(result, skipped.read, listing, settings) | {
        "distinct_words": len(words.counts),
        "records": books.summary(),
    }


def _load_kernels(split: str) -> None:
    count_pieces(WordCounter(), pa.array(["a"], pa.large_string()), split)


def _account(result: _Pass, read: list[tuple[Span, Findings]], listing: Listing, settings: Training) -> dict[str, Any]:
    seen, taken = result.seen.as_lists(), result.taken.as_lists()
    seen_bytes = sum(row[BYTES] for row in seen.values())
    stored = sum(min(found.stored, span.source.size) if span.windows else span.size for span, found in read)
    languages = {
        lang: {
            "documents": taken.get(lang, [0, 0])[DOCUMENTS],
            "bytes": taken.get(lang, [0, 0])[BYTES],
            "seen_bytes": row[BYTES],
            "seen_guessed_documents": row[GUESSED],
            "corpus_share": row[BYTES] / seen_bytes,
        }
        for lang, row in seen.items()
    }
    documents, size = (sum(int(row[name]) for row in languages.values()) for name in ("documents", "bytes"))
    partial = stored < listing.size
    from_start = sorted(span.source.name for span, found in read if found.from_start)
    if partial:
        log.warning(
            "Past the read budget of %s: saw %s of text, in %.3g%% of the %s corpus. Language shares are estimates.",
            format_size(read_budget(settings)),
            format_size(seen_bytes),
            100 * stored / listing.size,
            format_size(listing.size),
            extra={"notice": True},
        )
    if from_start:
        log.warning(
            "These cannot be entered midway, so only their start was seen: %s. If they are sorted inside, shuffle "
            "them or raise --read-budget.",
            some(from_start, 3),
        )
    if size > settings.sample:
        log.warning("The sample is larger than --sample, which is less than one passage.")
    log.info(
        "Sample: %s, %s of the %s seen", counted(documents, "document"), format_size(size), format_size(seen_bytes)
    )
    return {
        "documents": documents,
        "bytes": size,
        "seen_bytes": seen_bytes,
        "stored_bytes_read": stored,
        "share_of_corpus_read": stored / listing.size,
        "shares_are_estimates": partial,
        "files_seen_from_their_start": len(from_start),
        "languages": languages,
    }
