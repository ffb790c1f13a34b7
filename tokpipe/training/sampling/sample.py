"""Drawing the sample and counting its words, without ever holding its text."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.corpus import totals as sums
from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Listing
from tokpipe.corpus.rejected import Skipped
from tokpipe.corpus.scan import Block, Scan
from tokpipe.corpus.totals import BYTES, DOCUMENTS, GUESSED, Totals
from tokpipe.errors import UsageError
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.kernels.jit import Array
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus, Resources, Training
from tokpipe.settings.fields import KB, format_size
from tokpipe.settings.training import HOLDOUT
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.sampling import balance
from tokpipe.training.sampling.draw import BUCKETS, Counted, Draw, Weighed, count_words
from tokpipe.training.sampling.reads import BLOCK_SIZE, choose_reads, read_budget

MOST_HELD_OUT = 100 * KB  # of a language
TINY_BYTES, TINY_DOCUMENTS = 500 * KB, 100  # a language with less needs all of it
MOST_FOR_ONE = 0.03  # of a language, which its first passage may take so that there is one at all
MOST_TRACKED = 1 << 22  # passages whose repeats are found across blocks; within one, all are


@dataclass
class Sample:
    counters: dict[str, WordCounter] = field(default_factory=dict)
    taken: Totals = field(default_factory=Totals)
    held_out: dict[Block, pa.Table] = field(default_factory=dict)

    def add(self, block: Block, part: Counted) -> None:
        self.taken.add(part.taken)
        for lang, words in part.words.items():
            self.counters.setdefault(lang, WordCounter()).add(words)
        if part.held_out:
            self.held_out[block] = part.held_out

    def take_words(self) -> dict[str, Words]:
        """And let go of the tables that found them."""
        return {lang: self.counters.pop(lang).words() for lang in sorted(self.counters)}


class Sampler:
    def __init__(
        self,
        listing: Listing,
        corpus: Corpus,
        settings: Training,
        workers: Resources,
        scratch: Location | None,
        skipped: Skipped,
    ) -> None:
        self.corpus, self.settings, self.workers = corpus, settings, workers
        self._listing, self._scratch, self._skipped = listing, scratch, skipped
        self._units, self._books, self._seen = choose_reads(listing, corpus, settings), Books(), Totals()
        self._buckets: dict[str, Array] = {}
        self._draw: Draw | None = None
        self._junk = self._repeats = 0
        self.shares: dict[str, float] = {}

    def count(self, tokenizer: Tokenizer) -> Sample:
        """The sample's pieces under a tokenizer's split. It is the same sample every time."""
        sums.load_kernels()
        count_words(WordCounter(), pa.array(["e\u0301"], pa.large_string()), tokenizer)
        if self._draw is None and (whole := self._weigh(tokenizer)):
            return whole
        assert self._draw
        sample, scan = Sample(), Scan(replace(self._draw, tokenizer=tokenizer), self.corpus, BLOCK_SIZE, self._scratch)
        for block, (_, part) in scan.values("Counting words", self._units, self.workers):
            sample.add(block, part)
        return sample

    def _weigh(self, tokenizer: Tokenizer) -> Sample | None:
        """Where all of the text is likely to be taken as it is, this pass counts words too, and may be the only one."""
        settings, estimate = self.settings, sum(unit.estimate for unit in self._units)
        hopeful = settings.classic and not settings.holdout and estimate <= settings.sample
        draw = Draw(settings, tokenizer if hopeful else None, large=estimate // MOST_TRACKED)
        sample, large, total = Sample(), dict[Block, pa.Table](), 0
        scan, title = Scan(draw, self.corpus, BLOCK_SIZE, self._scratch), "Counting words" if hopeful else "Sampling"
        for block, (weighed, part) in scan.values(title, self._units, self.workers, self._books, self._skipped):
            total += self._add(weighed)
            large |= {block: weighed.large} if weighed.large else {}
            if total <= settings.sample:  # past that, the guess was wrong
                sample.add(block, part)
        if not self._books.read and any(span.windows for unit in self._units for span in unit.spans):
            budget = format_size(read_budget(settings))
            raise UsageError(f"No record starts in the {budget} that the sampler may read. Raise --read-budget.")
        self._books.close(self.corpus)
        repeated = self._remove_repeats(large)
        self._draw = Draw(settings, None, self._ranges(), repeated)
        return sample if hopeful and total <= settings.sample else None

    def _add(self, weighed: Weighed) -> int:
        self._seen.add(weighed.seen)
        self._junk, self._repeats = self._junk + weighed.junk, self._repeats + weighed.repeats
        for lang, (buckets, sizes) in weighed.buckets.items():
            self._buckets.setdefault(lang, np.zeros(BUCKETS, np.int64))[buckets] += sizes
        return sum(int(sizes.sum()) for _, sizes in weighed.buckets.values())

    def _remove_repeats(self, large: dict[Block, pa.Table]) -> dict[Block, Array]:
        """A passage belongs to the first block that has it."""
        blocks, repeated = sorted(large), {}
        hashes = np.concatenate([np.zeros(0, np.uint64), *(large[block]["hash"].to_numpy() for block in blocks)])
        is_later, first = np.ones(len(hashes), bool), 0
        is_later[np.unique(hashes, return_index=True)[1]] = False
        for block in blocks:
            later, first = large[block].filter(is_later[first : first + len(large[block])]), first + len(large[block])
            repeated[block] = later["hash"].to_numpy()
            for lang, bucket, size in zip(
                *(later[name].to_pylist() for name in ("lang", "bucket", "size")), strict=True
            ):
                self._buckets[lang][bucket] -= size
                self._repeats += size
        return repeated

    def _ranges(self) -> dict[str, tuple[int, int]]:
        settings, starts, filled = self.settings, {}, {}
        share = settings.or_default(settings.holdout, HOLDOUT) or 0
        for lang, row in sorted((lang, row) for lang, row in self._buckets.items() if row.any()):
            is_tiny = row.sum() < TINY_BYTES or self._seen.rows[lang][DOCUMENTS] < TINY_DOCUMENTS
            most = share * row.sum() if settings.holdout else 0 if is_tiny else min(share * row.sum(), MOST_HELD_OUT)
            if most and (first := row[row > 0][0]) <= row.sum() * MOST_FOR_ONE:
                most = max(most, first)
            starts[lang] = int(np.searchsorted(np.cumsum(row), most, "right")) if most else 0
            filled[lang] = np.cumsum(row * (np.arange(BUCKETS) >= starts[lang]))
        sizes = {lang: int(row[-1]) for lang, row in filled.items()}
        self.shares = balance.target_shares(sizes, settings)
        pooled = np.sum(list(filled.values()), axis=0)
        if settings.classic:
            ends = dict.fromkeys(sizes, int(np.searchsorted(pooled, settings.sample, "right")))
        else:
            allotted = balance.allot(settings.sample, self.shares, sizes)
            ends = {lang: int(np.searchsorted(filled[lang], allotted[lang], "right")) for lang in sizes}
        if not any(end and filled[lang][end - 1] for lang, end in ends.items()):  # not even one passage fits
            ends = dict.fromkeys(sizes, int(np.searchsorted(pooled, 0, "right")) + 1)
        return {lang: (starts[lang], ends[lang]) for lang in sizes}

    def account(self, sample: Sample, weights: dict[str, float]) -> dict[str, Any]:
        """For training.json, and aloud."""
        seen, taken, read = self._seen.as_lists(), sample.taken.as_lists(), self._skipped.read
        seen_bytes = sum(row[BYTES] for row in seen.values())
        stored = sum(min(found.stored, span.source.size) if span.windows else span.size for span, found in read)
        languages = {
            lang: {
                "documents": taken.get(lang, [0, 0])[DOCUMENTS],
                "bytes": taken.get(lang, [0, 0])[BYTES],
                "weight": weights.get(lang, 1.0),
                "seen_bytes": row[BYTES],
                "seen_guessed_documents": row[GUESSED],
                "corpus_share": row[BYTES] / seen_bytes,
            }
            for lang, row in seen.items()
        }
        from_start = sorted(span.source.name for span, found in read if found.from_start)
        account = {
            **{name: sum(int(row[name]) for row in languages.values()) for name in ("documents", "bytes")},
            "seen_bytes": seen_bytes,
            "repeated_bytes": self._repeats,
            "junk_bytes": self._junk,
            "stored_bytes_read": stored,
            "share_of_corpus_read": stored / self._listing.size,
            "shares_are_estimates": stored < self._listing.size,
            "files_seen_from_their_start": len(from_start),
            "records": self._books.summary(),
            "languages": languages,
        }
        self._tell(account, from_start)
        return account

    def _tell(self, account: dict[str, Any], from_start: list[str]) -> None:
        size, seen = format_size(account["bytes"]), format_size(account["seen_bytes"])
        if account["shares_are_estimates"]:
            log.warning(
                "Past the read budget of %s: saw %s of text, in %.3g%% of the %s corpus. "
                "Language shares are estimates.",
                *(format_size(read_budget(self.settings)), seen, 100 * account["share_of_corpus_read"]),
                format_size(self._listing.size),
                extra={"notice": True},
            )
        if from_start:
            log.warning(
                "These cannot be entered midway, so only their start was seen: %s. If they are sorted inside, shuffle "
                "them or raise --read-budget.",
                some(from_start, 3),
            )
        if account["bytes"] > self.settings.sample:
            log.warning("The sample is larger than --sample, which is less than one passage.")
        log.info("Sample: %s, %s of the %s seen", counted(account["documents"], "document"), size, seen)
        if self._repeats or self._junk:
            log.info(
                "Left out: %s of repeats and %s of junk. --no-filter keeps them.",
                *map(format_size, (self._repeats, self._junk)),
            )
