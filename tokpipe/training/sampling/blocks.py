"""What a worker does with a block of the corpus: measure its passages, or count the words of some."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.settings import Training
from tokpipe.text.drawn_texts import DrawnTexts
from tokpipe.text.labels import rows_by_label
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.pre_token_counter import PreTokenCounter
from tokpipe.training.sampling.buckets import BUCKETS, Bucketed, Bucketer
from tokpipe.training.sampling.language_words import ALL_LANGUAGES


class BucketSizes(NamedTuple):
    """The buckets that hold any of a language's text, and the bytes in each."""

    buckets: Array
    sizes: Array


class Surveyed(NamedTuple):
    """How much text a block has, and in which buckets."""

    seen: dict[str, LanguageTotal]  # all documents
    bucket_sizes: dict[str, BucketSizes]  # by language
    tracked: pa.Table | None  # hash, lang, bucket and size of the passages that are looked for in other blocks
    junk_bytes: int
    repeated_bytes: int


class Counting(NamedTuple):
    """How the words of a sample are counted."""

    settings: Training
    tokenizer: Tokenizer  # that cuts the text into words
    line_stride: int


class Taken(NamedTuple):
    """What a block adds to the sample, other than words."""

    totals: dict[str, LanguageTotal]  # of the text that was drawn
    drawn: DrawnTexts
    held_out: pa.Table | None  # lang and text


class Counted(NamedTuple):
    """All that a block adds to the sample."""

    taken: Taken
    words: dict[str, Words]  # by language


class BucketRange(NamedTuple):
    """The buckets of a language that are drawn. Those before `start` are held out."""

    start: int
    stop: int


NO_BUCKETS = BucketRange(0, 0)


class Draw(NamedTuple):
    """The passages that make the sample, as the first pass settles them."""

    ranges: Mapping[str, BucketRange]  # by language
    repeats: Mapping[Block, Array]  # the hashes of the passages that an earlier block has too

    def choose(self, block: Block, bucketed: Bucketed) -> tuple[Array, Array]:
        """Mark which of some passages of a block are held out, and which are drawn."""
        starts = bucketed.by_language(lambda lang: self.ranges.get(lang, NO_BUCKETS).start)
        stops = bucketed.by_language(lambda lang: self.ranges.get(lang, NO_BUCKETS).stop)
        is_held_out = bucketed.buckets < starts
        is_drawn = (starts <= bucketed.buckets) & (bucketed.buckets < stops)
        if not self.has_repeats(block):
            return is_held_out, is_drawn
        is_repeat = pc.is_in(bucketed.hashes, pa.array(self.repeats[block])).to_numpy(zero_copy_only=False)
        return is_held_out & ~is_repeat, is_drawn & ~is_repeat

    def has_repeats(self, block: Block) -> bool:
        return len(self.repeats.get(block, ())) > 0


def survey_block(block: Block, batches: Iterator[Batch], *, settings: Training, smallest_tracked: int) -> Surveyed:
    """Sum the bytes in each language's buckets, and list the passages of at least `smallest_tracked` bytes."""
    survey = BlockSurvey(settings, block, smallest_tracked)
    for batch in batches:
        survey.add(batch)
    return survey.result()


def count_block(block: Block, batches: Iterator[Batch], *, counting: Counting, draw: Draw) -> Counted:
    """Count the words of the passages that are drawn, and collect the passages that are held out."""
    bucketer = Bucketer(counting.settings, block)
    return count_passages(block, map(bucketer.assign, batches), counting, draw)


def count_passages(block: Block, passages: Iterable[Bucketed], counting: Counting, draw: Draw) -> Counted:
    """Do as `count_block`, for passages that have their buckets."""
    sample = BlockSample(counting)
    words = BlockWords(counting)
    for bucketed in passages:
        is_held_out, is_drawn = draw.choose(block, bucketed)
        sample.hold_out(bucketed, is_held_out)
        words.add(sample.draw(bucketed, is_drawn))
    return Counted(sample.result(), words.result())


class BlockSurvey:
    """Gathers a `Surveyed`, batch by batch."""

    def __init__(self, settings: Training, block: Block, smallest_tracked: int) -> None:
        self._bucketer = Bucketer(settings, block)
        self._smallest_tracked = smallest_tracked
        self._seen = Totals()
        self._bucket_sizes: dict[str, Array] = defaultdict(lambda: np.zeros(BUCKETS, np.int64))
        self._tracked: list[pa.Table] = []

    def add(self, batch: Batch) -> Bucketed:
        """Add the block's next batch, and return its passages."""
        bucketed = self._bucketer.assign(batch)
        self._seen.add_documents(batch.lang, batch.text, guessed=batch.guessed)
        sizes = bucketed.passages.sizes()
        for lang, rows in rows_by_label(bucketed.langs).items():
            np.add.at(self._bucket_sizes[lang], bucketed.buckets[rows], sizes[rows])
        if bucketed.hashes is not None:
            columns = {
                "hash": bucketed.hashes,
                "lang": bucketed.langs.dictionary_encode(),
                "bucket": bucketed.buckets,
                "size": sizes,
            }
            self._tracked.append(pa.table(columns).filter(sizes >= self._smallest_tracked))
        return bucketed

    def result(self) -> Surveyed:
        bucket_sizes = {}
        for lang, sizes in self._bucket_sizes.items():
            buckets = np.flatnonzero(sizes)
            bucket_sizes[lang] = BucketSizes(buckets, sizes[buckets])
        return Surveyed(
            seen=self._seen.by_language(),
            bucket_sizes=bucket_sizes,
            tracked=pa.concat_tables(self._tracked) if self._tracked else None,
            junk_bytes=self._bucketer.junk_bytes,
            repeated_bytes=self._bucketer.repeated_bytes,
        )


class Excerpts(NamedTuple):
    """The chosen passages of some documents, with those of one document joined."""

    rows: Array  # of those documents
    langs: pa.Array
    texts: pa.Array

    @classmethod
    def of(cls, bucketed: Bucketed, is_chosen: Array) -> "Excerpts":
        texts, rows = bucketed.passages.filter(is_chosen).join_by_document()
        if len(rows) == len(bucketed.langs):
            return cls(rows, bucketed.langs, texts)
        first_passages = np.searchsorted(bucketed.passages.rows, rows)
        return cls(rows, bucketed.langs.take(first_passages), texts)


class BlockSample:
    """Gathers a `Taken`, batch by batch."""

    def __init__(self, counting: Counting) -> None:
        self._line_stride = counting.line_stride
        self._totals = Totals()
        self._held_out: list[pa.Table] = []
        self._drawn: list[DrawnTexts] = []

    def hold_out(self, bucketed: Bucketed, is_held_out: Array) -> None:
        if is_held_out.any():
            held_out = Excerpts.of(bucketed, is_held_out)
            self._held_out.append(pa.table({"lang": held_out.langs, "text": held_out.texts}))

    def draw(self, bucketed: Bucketed, is_drawn: Array) -> Excerpts:
        """Note that some passages are drawn, and return them."""
        drawn = Excerpts.of(bucketed, is_drawn)
        self._totals.add_documents(drawn.langs, drawn.texts)
        self._drawn.append(DrawnTexts.of(bucketed.documents, drawn.rows, drawn.texts, self._line_stride))
        return drawn

    def result(self) -> Taken:
        held_out = pa.concat_tables(self._held_out) if self._held_out else None
        return Taken(self._totals.by_language(), DrawnTexts.joined(self._drawn), held_out)


class BlockWords:
    """Counts the words of a block, batch by batch."""

    def __init__(self, counting: Counting) -> None:
        self._pools_languages = counting.settings.classic
        # Where the text spells out a special token, its words would only waste entries. The textbook counts them.
        self._counter = PreTokenCounter(counting.tokenizer, without_special=not counting.settings.classic)

    def add(self, excerpts: Excerpts) -> None:
        if not len(excerpts.texts):
            return
        if self._pools_languages:
            self._counter.add(ALL_LANGUAGES, excerpts.texts)
            return
        for lang, rows in rows_by_label(excerpts.langs).items():
            self._counter.add(lang, excerpts.texts if len(rows) == len(excerpts.texts) else excerpts.texts.take(rows))

    def result(self) -> dict[str, Words]:
        return self._counter.words()
