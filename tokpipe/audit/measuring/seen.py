"""How much of each language's text a tokenizer was trained on, as far as its training record tells."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from tokpipe.audit.measuring.dataset_input import DatasetInput
from tokpipe.audit.measuring.documents import AuditInput, Documents
from tokpipe.audit.measuring.shares import Share, Shares, as_number, of_documents, sum_by_language, sum_of
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts, TotalsByLanguage
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.log import log
from tokpipe.text.drawn_texts import RecordedMarks, RecordedTexts, some_lines
from tokpipe.tokenizer.training_record import DRAWN_TEXTS, TrainingRecord

# Other documents share lines with the sample too, such as a licence, but not this many more.
_MORE_BY_LINES = 0.4


class _Found(NamedTuple):
    """The drawn shares among the texts that a record can tell of."""

    documents: Shares
    lines: Shares

    @classmethod
    def sum_of(cls, several: list["_Found"]) -> "_Found":
        return cls(sum_by_language(one.documents for one in several), sum_by_language(one.lines for one in several))

    def telling_shares(self) -> Shares:
        """Return the shares by documents; or by lines, if those show that the text was cut into other documents."""
        by_documents = as_number(sum_of(self.documents.values())) or 0
        by_lines = as_number(sum_of(self.lines.values())) or 0
        return self.lines if by_lines > by_documents + _MORE_BY_LINES else self.documents


class _Training:
    """What an audit takes from a training record. A damaged one raises ValueError, LookupError or TypeError."""

    def __init__(self, record: TrainingRecord) -> None:
        self.texts = RecordedTexts.from_json(record[DRAWN_TEXTS]) if DRAWN_TEXTS in record else None
        self._is_extension = bool(dict(record["settings"]).get("extend"))
        languages = dict(record["sample"]["languages"])
        self._drawn = {lang: Share(int(one["bytes"]), int(one["seen_bytes"])) for lang, one in languages.items()}

    def by_sizes(self, totals: TotalsByLanguage) -> Shares:
        """Return the shares by a record that lists no texts. It knows its corpus by the size of each language."""
        if all(lang in self._drawn and self._drawn[lang].whole == total.bytes for lang, total in totals.items()):
            return {lang: self._drawn[lang] for lang in totals}
        return dict.fromkeys(totals)

    def by_texts(self, found: _Found, totals: TotalsByLanguage) -> Shares:
        shares: Shares = dict.fromkeys(totals)
        telling = found.telling_shares()
        for lang, total in totals.items():
            share = telling.get(lang)
            # What the base of an extension was trained on is not known.
            if share and share.whole and (share.part or not self._is_extension):
                shares[lang] = Share(share.part / share.whole * total.bytes, total.bytes)
        return shares


def measure_seen(
    text: AuditInput, counted: TokenCounts, subjects: list[Subject], records: list[TrainingRecord | None]
) -> list[Shares]:
    """Return for each tokenizer the share of each language's bytes that it was trained on."""
    trainings = list(map(_training_of, subjects, records))  # the baselines come last, and have none
    recorded = {number: one.texts for number, one in enumerate(trainings) if one and one.texts}
    by_block = {}
    if recorded:
        # Lines need all of a dataset decoded, which only a comparison does anyway.
        with_lines = len(trainings) > 1 or not isinstance(text, DatasetInput)
        per_block = functools.partial(_find_in_block, recorded, with_lines)
        by_block = dict(text.scan("Looking for training text", per_block, only=counted.blocks_with(counted.totals)))
    seen: list[Shares] = []
    for number, training in enumerate(trainings):
        if training is None:
            seen.append(dict.fromkeys(counted.totals))
        elif number in recorded:
            found = _Found.sum_of([by_block[block][number] for block in sorted(by_block)])
            seen.append(training.by_texts(found, counted.totals))
        else:
            seen.append(training.by_sizes(counted.totals))
    return seen


def _training_of(subject: Subject, record: TrainingRecord | None) -> _Training | None:
    try:
        return None if record is None else _Training(record)
    except (ValueError, LookupError, TypeError):
        log.warning("The training.json of %s is damaged, so what it was trained on is not known.", subject.name)
        return None


def _find_in_block(
    recorded: dict[int, RecordedTexts], with_lines: bool, block: Block, all_documents: Iterator[Documents]
) -> dict[int, _Found]:
    found: dict[int, list[_Found]] = {number: [] for number in recorded}
    for documents in all_documents:
        langs, sizes = documents.sizes()
        hashes = documents.text_hashes()
        for number, record in recorded.items():
            by_lines = {}
            if with_lines:
                lines = some_lines(documents.batch().text, record.line_stride)
                by_lines = _drawn_shares(record.lines, langs.take(lines.rows), lines.hashes, lines.sizes)
            found[number].append(_Found(_drawn_shares(record.documents, langs, hashes, sizes), by_lines))
    return {number: _Found.sum_of(several) for number, several in found.items()}


def _drawn_shares(recorded: RecordedMarks, langs: pa.Array, hashes: Array, sizes: Array) -> Shares:
    weights = recorded.weights(hashes, sizes)
    return of_documents(langs, parts=weights * recorded.drawn_shares(hashes), wholes=weights)
