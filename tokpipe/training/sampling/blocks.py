"""What a worker does with a block of the corpus: measure its passages, count the words of some, or both."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.settings import Training
from tokpipe.text.arrays import label_masks
from tokpipe.text.drawn_texts import DrawnTexts
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.pre_token_counter import PreTokenCounter
from tokpipe.training.sampling.buckets import BUCKETS, Bucketed, Bucketer
from tokpipe.training.sampling.passages import Passages

ALL_LANGUAGES = ""  # the label of the one table of words under --classic, which does not tell languages apart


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


class Counted(NamedTuple):
    """What a block adds to the sample."""

    taken: dict[str, LanguageTotal]  # the text that was drawn
    words: dict[str, Words]  # by language
    held_out: pa.Table | None  # lang and text
    drawn: DrawnTexts


class BucketRange(NamedTuple):
    """The buckets of a language that are drawn. Those before `start` are held out."""

    start: int
    stop: int


NO_BUCKETS = BucketRange(0, 0)


class Draw(NamedTuple):
    """The passages that make the sample, as the first pass settles them."""

    ranges: Mapping[str, BucketRange]  # by language
    repeats: Mapping[Block, Array]  # the hashes of the passages that an earlier block has too


def survey_block(block: Block, batches: Iterator[Batch], *, settings: Training, smallest_tracked: int) -> Surveyed:
    """Sum the bytes in each language's buckets, and list the passages of at least `smallest_tracked` bytes."""
    bucketer = Bucketer(settings, block)
    survey = _BlockSurvey(smallest_tracked)
    for batch in batches:
        survey.add(batch, bucketer.assign(batch))
    return survey.result(bucketer)


def count_block(
    block: Block, batches: Iterator[Batch], *, settings: Training, draw: Draw, tokenizer: Tokenizer, line_stride: int
) -> Counted:
    """Count the words of the passages that are drawn, and collect the passages that are held out."""
    bucketer = Bucketer(settings, block, draw.repeats.get(block))
    sample = _BlockSample(settings, tokenizer, line_stride)
    for batch in batches:
        bucketed = bucketer.assign(batch)
        starts, stops = _range_by_passage(bucketed.langs, draw.ranges)
        is_held_out = bucketed.buckets < starts
        is_drawn = (starts <= bucketed.buckets) & (bucketed.buckets < stops)
        if is_held_out.any():
            sample.hold_out(batch, bucketed.passages.join_by_document(is_held_out))
        if is_drawn.any():
            sample.count(batch, bucketed.passages.join_by_document(is_drawn))
    return sample.result()


def survey_and_count_block(
    block: Block,
    batches: Iterator[Batch],
    *,
    settings: Training,
    smallest_tracked: int,
    tokenizer: Tokenizer,
    line_stride: int,
) -> tuple[Surveyed, Counted]:
    """Survey a block, and count the words of all its passages in the same read."""
    bucketer = Bucketer(settings, block)
    survey = _BlockSurvey(smallest_tracked)
    sample = _BlockSample(settings, tokenizer, line_stride)
    for batch in batches:
        bucketed = bucketer.assign(batch)
        survey.add(batch, bucketed)
        is_drawn = np.ones(len(bucketed.buckets), np.bool_)
        if is_drawn.any():
            sample.count(batch, bucketed.passages.join_by_document(is_drawn))
    return survey.result(bucketer), sample.result()


class _BlockSurvey:
    """Gathers a `Surveyed`, batch by batch."""

    def __init__(self, smallest_tracked: int) -> None:
        self._smallest_tracked = smallest_tracked
        self._seen = Totals()
        self._bucket_sizes: dict[str, Array] = defaultdict(lambda: np.zeros(BUCKETS, np.int64))
        self._tracked: list[pa.Table] = []

    def add(self, batch: Batch, bucketed: Bucketed) -> None:
        self._seen.add_documents(batch.lang, batch.text, guessed=batch.guessed)
        sizes = bucketed.passages.sizes()
        for lang, is_lang in label_masks(bucketed.langs):
            np.add.at(self._bucket_sizes[lang], bucketed.buckets[is_lang], sizes[is_lang])
        if bucketed.hashes is not None:
            columns = {
                "hash": bucketed.hashes,
                "lang": bucketed.langs.dictionary_encode(),
                "bucket": bucketed.buckets,
                "size": sizes,
            }
            self._tracked.append(pa.table(columns).filter(sizes >= self._smallest_tracked))

    def result(self, bucketer: Bucketer) -> Surveyed:
        bucket_sizes = {}
        for lang, sizes in self._bucket_sizes.items():
            buckets = np.flatnonzero(sizes)
            bucket_sizes[lang] = BucketSizes(buckets, sizes[buckets])
        return Surveyed(
            seen=self._seen.by_language(),
            bucket_sizes=bucket_sizes,
            tracked=pa.concat_tables(self._tracked) if self._tracked else None,
            junk_bytes=bucketer.junk_bytes,
            repeated_bytes=bucketer.repeated_bytes,
        )


class _BlockSample:
    """Gathers a `Counted`, batch by batch."""

    def __init__(self, settings: Training, tokenizer: Tokenizer, line_stride: int) -> None:
        self._line_stride = line_stride
        self._pools_languages = settings.classic
        self._taken = Totals()
        # Where the text spells out a special token, its pieces would only waste entries. The textbook counts them.
        self._counter = PreTokenCounter(tokenizer, without_special=not settings.classic)
        self._held_out: list[pa.Table] = []
        self._drawn: list[DrawnTexts] = []

    def hold_out(self, batch: Batch, passages: Passages) -> None:
        self._held_out.append(pa.table({"lang": batch.lang.take(passages.rows), "text": passages.text}))

    def count(self, batch: Batch, passages: Passages) -> None:
        langs = batch.lang.take(passages.rows)
        self._taken.add_documents(langs, passages.text)
        self._drawn.append(DrawnTexts.of(batch.text, passages.rows, passages.text, self._line_stride))
        if self._pools_languages:
            self._counter.add(ALL_LANGUAGES, passages.text)
            return
        for lang, is_lang in label_masks(langs):
            self._counter.add(lang, passages.text if is_lang.all() else passages.text.filter(is_lang))

    def result(self) -> Counted:
        return Counted(
            taken=self._taken.by_language(),
            words=self._counter.words(),
            held_out=pa.concat_tables(self._held_out) if self._held_out else None,
            drawn=DrawnTexts.joined(self._drawn),
        )


def _range_by_passage(langs: pa.Array, ranges: Mapping[str, BucketRange]) -> tuple[Array, Array]:
    """Return, for each passage, the start and the stop of its language's range."""
    starts = np.zeros(len(langs), np.int64)
    stops = np.zeros(len(langs), np.int64)
    for lang, is_lang in label_masks(langs):
        drawn = ranges.get(lang, NO_BUCKETS)
        starts[is_lang] = drawn.start
        stops[is_lang] = drawn.stop
    return starts, stops
