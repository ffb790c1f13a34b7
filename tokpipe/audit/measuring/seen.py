"""How much of each language's text a tokenizer was trained on, as far as its training record tells."""

import functools
from collections.abc import Iterator

from tokpipe.audit.measuring.documents import AuditInput, Documents
from tokpipe.audit.measuring.shares import Share, Shares, of_documents, sum_by_language
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.tokens import TokenCounts, TotalsByLanguage
from tokpipe.corpus.scan import Block
from tokpipe.log import log
from tokpipe.text.drawn_documents import RecordedDocuments
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.training_record import DRAWN_DOCUMENTS, TrainingRecord


class _Training:
    """What an audit takes from a training record. A damaged one raises ValueError, LookupError or TypeError."""

    def __init__(self, record: TrainingRecord) -> None:
        drawn = record.get(DRAWN_DOCUMENTS)
        self.documents = None if drawn is None else RecordedDocuments.from_json(drawn)
        self._is_extension = bool(dict(record["settings"]).get("extend"))
        self._stored_bytes = dict(record["corpus"]).get("stored_bytes")
        languages = dict(record["sample"]["languages"])
        self._drawn = {lang: Share(int(one["bytes"]), int(one["seen_bytes"])) for lang, one in languages.items()}

    def by_sizes(self, totals: TotalsByLanguage) -> Shares:
        """Return the shares by a record that lists no documents. It knows its text by the size of each language."""
        if all(lang in self._drawn and self._drawn[lang].whole == total.bytes for lang, total in totals.items()):
            return {lang: self._drawn[lang] for lang in totals}
        return dict.fromkeys(totals)

    def by_documents(self, found: Shares, totals: TotalsByLanguage, stored_bytes: int) -> Shares:
        """Return the shares of all bytes, from those among the documents that the record can tell of."""
        has_none = not any(share and share.part for share in found.values())
        if has_none and stored_bytes == self._stored_bytes:  # the same files, cut into other documents
            return dict.fromkeys(totals)
        shares: Shares = dict.fromkeys(totals)
        for lang, total in totals.items():
            share = found.get(lang)
            # What the base of an extension was trained on is not known.
            if share and share.whole and (share.part or not self._is_extension):
                shares[lang] = Share(share.part / share.whole * total.bytes, total.bytes)
        return shares


def measure_seen(text: AuditInput, counted: TokenCounts, subjects: list[Subject]) -> list[Shares]:
    """Return for each tokenizer the share of each language's bytes that it was trained on."""
    trainings = [_training_of(subject) for subject in subjects if subject.tokenizer]
    recorded = {number: one.documents for number, one in enumerate(trainings) if one and one.documents}
    by_block = {}
    if recorded:
        per_block = functools.partial(_find_in_block, recorded)
        by_block = dict(text.scan("Looking for training text", per_block, only=counted.blocks_with(counted.totals)))
    seen: list[Shares] = []
    for number, training in enumerate(trainings):
        if training is None:
            seen.append(dict.fromkeys(counted.totals))
        elif number in recorded:
            found = sum_by_language(by_block[block][number] for block in sorted(by_block))
            seen.append(training.by_documents(found, counted.totals, text.stored_bytes))
        else:
            seen.append(training.by_sizes(counted.totals))
    return seen


def _training_of(subject: Subject) -> _Training | None:
    assert subject.tokenizer
    record = engine_of(subject.tokenizer).training_record()
    try:
        return None if record is None else _Training(record)
    except (ValueError, LookupError, TypeError):
        log.warning("The training.json of %s is damaged, so what it was trained on is not known.", subject.name)
        return None


def _find_in_block(
    recorded: dict[int, RecordedDocuments], block: Block, all_documents: Iterator[Documents]
) -> dict[int, Shares]:
    found: dict[int, Shares] = {number: {} for number in recorded}
    for documents in all_documents:
        langs, sizes = documents.sizes()
        hashes = documents.text_hashes()
        for number, record in recorded.items():
            weights = record.weights(hashes, sizes)
            more = of_documents(langs, parts=weights * record.drawn_shares(hashes), wholes=weights)
            found[number] = sum_by_language([found[number], more])
    return found
