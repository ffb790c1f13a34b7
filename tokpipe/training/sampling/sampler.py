"""Running the passes over the corpus that draw the sample."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import pyarrow as pa

from tokpipe.corpus import totals
from tokpipe.corpus.books import Books
from tokpipe.corpus.scan import Block, Scan
from tokpipe.corpus.twin_labels import warn_of_twin_labels
from tokpipe.errors import UsageError
from tokpipe.kernels.machine_code.loading import preloading
from tokpipe.log import about
from tokpipe.settings import Resources, Training
from tokpipe.settings.sizes import MB, format_size
from tokpipe.storage.locations import Location
from tokpipe.text.drawn_texts import some_lines
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.document_marks import special_tokens_of
from tokpipe.training import defaults
from tokpipe.training.pre_token_counter import PreTokenCounter
from tokpipe.training.sampling import balance, description
from tokpipe.training.sampling.blocks import Draw, count_block, survey_and_count_block, survey_block
from tokpipe.training.sampling.ranges import allocate
from tokpipe.training.sampling.reads import BLOCK_SIZE, CorpusReads
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.sampling.strata import Mix, PerBlock, stratum_of, with_strata
from tokpipe.training.sampling.survey import Survey

Result = TypeVar("Result")

# Repeats across blocks are looked for among at most about so many passages: the large ones. In a block, all are found.
MOST_TRACKED = 1 << 22
HASHED_AS_LINES = 16 * MB  # about so much of a sample


class Sampler:
    """Draws one sample of some corpora, and counts its words as often as it is asked to.

    `shares`, `held_out` and `drawn` are known after the first count. The first pass notes bad records in the scan logs
    of `reads`, which are complete when `after_first_pass` is called.
    """

    def __init__(
        self,
        reads: list[CorpusReads],
        mix: Mix,
        settings: Training,
        resources: Resources,
        *,
        scratch: Location | None,
        after_first_pass: Callable[[], None],
    ) -> None:
        self.resources = resources
        self.shares: dict[str, float] = {}  # of the training, that each language should get
        self.held_out: pa.Table | None = None  # lang and text
        self.drawn: dict[str, Any] = {}  # for training.json
        self._reads = reads
        self._mix = mix
        self._settings = settings
        self._scratch = scratch
        self._after_first_pass = after_first_pass
        self._estimated_size = sum(unit.estimated_size for one in reads for unit in one.units)
        self._smallest_tracked = self._estimated_size // MOST_TRACKED
        self._line_stride = 1 + min(self._estimated_size, settings.sample) // HASHED_AS_LINES
        self._survey = Survey()
        self._selection: Draw | None = None

    def count(self, tokenizer: Tokenizer) -> Sample:
        """Count the pre-tokens that a tokenizer cuts the sample into. It is the same sample every time."""
        _load_kernels(tokenizer)
        sample = None
        if self._selection is None:
            if self._is_likely_to_take_all():
                sample = self._take_survey_and_count(tokenizer)
            else:
                self._take_survey(tokenizer)
            self._selection = self._select()
            self._after_first_pass()
        if sample is None:
            sample = self._count_selected(self._selection, tokenizer)
        self.held_out = self._by_language(sample.held_out())
        self.drawn = sample.drawn.to_json(self._line_stride)
        return sample

    def weights(self, sample: Sample) -> balance.Weights:
        """Return what a word of each language should count for, so that the languages have their shares."""
        return balance.word_weights(self.shares, sample.sizes(), self._settings)

    def describe(self, sample: Sample, weights: balance.Weights, distinct_words: int) -> dict[str, Any]:
        """Log what was drawn, and return the `sample` of training.json. `weights` are those that were applied."""
        coverage = description.measure_coverage(self._reads)
        books = Books.sum_of(one.books for one in self._reads)
        described = description.describe_sample(self._survey, sample, coverage, books, weights.relative(), self._mix)
        description.log_sample(described, coverage, self._settings)
        return described | {"distinct_words": distinct_words}

    def _by_language(self, held_out: pa.Table | None) -> pa.Table | None:
        if held_out is None:
            return None
        langs = [stratum_of(label, self._mix).lang for label in held_out["lang"].to_pylist()]
        return held_out.set_column(0, "lang", pa.array(langs, pa.large_string()))

    def _is_likely_to_take_all(self) -> bool:
        """Tell whether the sample will probably be all of the text as it is, so that one pass may do."""
        settings = self._settings
        return settings.classic and not settings.holdout and self._estimated_size <= settings.sample

    def _take_survey(self, tokenizer: Tokenizer) -> None:
        per_block = functools.partial(survey_block, settings=self._settings, smallest_tracked=self._smallest_tracked)
        for block, surveyed in self._first_pass("Sampling", per_block, tokenizer):
            self._survey.add(block, surveyed)

    def _take_survey_and_count(self, tokenizer: Tokenizer) -> Sample | None:
        """Make the first pass, and count all words on the way. Return None if the text is too much after all."""
        per_block = functools.partial(
            survey_and_count_block,
            settings=self._settings,
            smallest_tracked=self._smallest_tracked,
            tokenizer=tokenizer,
            line_stride=self._line_stride,
        )
        sample = Sample()
        fits = True
        for block, (surveyed, counted) in self._first_pass("Counting words", per_block, tokenizer):
            self._survey.add(block, surveyed)
            fits = self._survey.passage_bytes <= self._settings.sample
            if fits:
                sample.add(block, counted)
        return sample if fits else None

    def _first_pass(
        self, title: str, per_block: PerBlock[Result], tokenizer: Tokenizer
    ) -> Iterator[tuple[Block, Result]]:
        """Run `per_block` on every block. Only this pass keeps the books, as any later one reads the same records."""
        for one in self._reads:
            scan = replace(self._scan(one, per_block), special_tokens=special_tokens_of(tokenizer))
            yield from scan.values(title, one.units, self.resources, one.books, one.scan_log)

    def _scan(self, reads: CorpusReads, per_block: PerBlock[Result]) -> Scan[Result]:
        if self._mix:
            per_block = functools.partial(with_strata, per_block, reads.name)
        return Scan(per_block, reads.corpus, BLOCK_SIZE, self._scratch)

    def _select(self) -> Draw:
        """Check the books of the first pass, and settle from its survey which passages make the sample."""
        for one in self._reads:
            with about(one.name):
                self._close_books(one)
        if not self._settings.classic:  # which weighs no language
            warn_of_twin_labels(sorted({stratum_of(label, self._mix).lang for label in self._survey.bucket_sizes}))
        repeats = self._survey.remove_repeats()
        allocation = allocate(self._survey, self._settings, self._mix)
        self.shares = allocation.shares
        return Draw(allocation.ranges, repeats)

    def _close_books(self, reads: CorpusReads) -> None:
        reads_slots = any(span.slots for unit in reads.units for span in unit.spans)
        if reads_slots and not reads.books.read:
            if not self._mix and any(one.books.read for one in self._reads):  # it is too small a part to matter
                return
            budget = format_size(defaults.read_budget(self._settings))
            raise UsageError(f"No record starts in the {budget} that the sampler may read. Raise --read-budget.")
        reads.books.close(reads.corpus, reads.listing.sources)

    def _count_selected(self, draw: Draw, tokenizer: Tokenizer) -> Sample:
        per_block = functools.partial(
            count_block, settings=self._settings, draw=draw, tokenizer=tokenizer, line_stride=self._line_stride
        )
        sample = Sample()
        for one in self._reads:
            for block, counted in self._scan(one, per_block).values("Counting words", one.units, self.resources):
                sample.add(block, counted)
        return sample


@preloading()
def _load_kernels(tokenizer: Tokenizer) -> None:
    """Load the kernels that count words before workers are forked, so that they start ready."""
    totals.load_kernels()
    needs_normalizing = pa.array(["e\u0301"], pa.large_string())
    some_lines(needs_normalizing, stride=1)
    counter = PreTokenCounter(tokenizer, without_special=True)
    counter.add("", needs_normalizing)
    counter.words()
