"""Running the passes over the corpus that draw the sample."""

import functools
from collections import defaultdict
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
from tokpipe.settings.sizes import GB, MB, format_size
from tokpipe.storage.locations import Location
from tokpipe.text.drawn_texts import some_lines
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.document_marks import special_tokens_of
from tokpipe.training import defaults
from tokpipe.training.pre_token_counter import PreTokenCounter
from tokpipe.training.sampling import balance, description, one_pass
from tokpipe.training.sampling.blocks import Counting, Draw, count_block, survey_block
from tokpipe.training.sampling.one_pass import GuessedSample
from tokpipe.training.sampling.ranges import allocate
from tokpipe.training.sampling.reads import BLOCK_SIZE, CorpusReads
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.sampling.strata import Mix, PerBlock, stratum_of, with_strata
from tokpipe.training.sampling.survey import Survey

Result = TypeVar("Result")

# Repeats across blocks are looked for among at most about so many passages: the large ones. In a block, all are found.
MOST_TRACKED = 1 << 22
HASHED_AS_LINES = 16 * MB  # about so much of a sample
MOST_GUESSED = 4 * GB  # of text, as the parent keeps some of each block until it knows whether the guess has held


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
        self._draw: Draw | None = None

    def count(self, tokenizer: Tokenizer) -> Sample:
        """Count the pre-tokens that a tokenizer cuts the sample into. It is the same sample every time."""
        _load_kernels(tokenizer)
        counting = Counting(self._settings, tokenizer, self._line_stride)
        guessed = None
        if self._draw is None:
            if self._is_likely_to_take_all():
                guessed = self._take_survey_and_count(counting)
            else:
                self._take_survey(tokenizer)
            self._draw = self._settle_draw()
            self._after_first_pass()
        sample = self._complete(guessed, self._draw, counting) if guessed else self._count_drawn(self._draw, counting)
        self.held_out = self._by_language(sample.held_out())
        self.drawn = sample.drawn().to_json(self._line_stride)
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
        """Tell whether the sample will probably be nearly all of the text, so that one pass may do."""
        settings = self._settings
        if settings.holdout or self._estimated_size > settings.sample:
            return False
        return settings.classic or self._estimated_size <= MOST_GUESSED

    def _take_survey(self, tokenizer: Tokenizer) -> None:
        per_block = functools.partial(survey_block, settings=self._settings, smallest_tracked=self._smallest_tracked)
        for block, surveyed in self._first_pass("Sampling", per_block, tokenizer):
            self._survey.add(block, surveyed)

    def _take_survey_and_count(self, counting: Counting) -> GuessedSample | None:
        """Make the first pass, and count words on the way. Return None if the text is too much after all."""
        blocks = 1 + self._estimated_size // BLOCK_SIZE
        per_block = functools.partial(
            one_pass.survey_and_count_block,
            counting=counting,
            smallest_tracked=self._smallest_tracked,
            most_doubtful=min(one_pass.MOST_DOUBTFUL // blocks, one_pass.MOST_DOUBTFUL_IN_A_BLOCK),
        )
        guessed_sample = GuessedSample(counting)
        fits = True
        for block, (surveyed, guessed) in self._first_pass("Counting words", per_block, counting.tokenizer):
            self._survey.add(block, surveyed)
            fits = self._survey.passage_bytes <= self._settings.sample
            if fits:
                guessed_sample.add(block, guessed)
        return guessed_sample if fits else None

    def _complete(self, guessed: GuessedSample, draw: Draw, counting: Counting) -> Sample:
        """Count what the first pass has left in doubt, and read the blocks again in which it has guessed wrongly."""
        held, failed = guessed.settle(draw)
        done = defaultdict(list)
        for block in held:
            done[block.unit].append(block.number)
        failed_units = {block.unit for block in failed}
        per_block = functools.partial(one_pass.recount_block, counting=counting, draw=draw, guesses=failed)
        for one in self._reads:
            if units := [unit for unit in one.units if unit.number in failed_units]:
                scan = self._scan(one, per_block)
                for block, recounted in scan.values("Correcting the counts", units, self.resources, done=done):
                    guessed.mend(block, recounted)
        return guessed.sample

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
        return Scan(per_block, reads.corpus, BLOCK_SIZE, self._scratch, needs_ids=False)

    def _settle_draw(self) -> Draw:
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

    def _count_drawn(self, draw: Draw, counting: Counting) -> Sample:
        per_block = functools.partial(count_block, counting=counting, draw=draw)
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
