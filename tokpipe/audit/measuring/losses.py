"""How much of each language's text a tokenizer loses. The text is read for this only where it can have lost some."""

import functools
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit.measuring.dataset_input import DatasetInput
from tokpipe.audit.measuring.documents import AuditInput, Documents
from tokpipe.audit.measuring.lost_characters import LossCounter, spelled_characters
from tokpipe.audit.measuring.shares import Share, Shares, of_documents, sum_by_language
from tokpipe.audit.measuring.subjects import Subject, adds_prefix_space
from tokpipe.audit.measuring.tokens import TokenCounts
from tokpipe.corpus.batches import naming_documents
from tokpipe.corpus.scan import Block
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE

# The controls, alphabets, punctuation and symbols, some of which a normalizer may turn into blanks.
_WITHOUT_BLANKS = "".join(chr(point) for point in range(0x3040) if chr(point) not in WHITE_SPACE + "▁")


def measure_losses(
    text: AuditInput, counted: TokenCounts, subjects: list[Subject], source: AuditInput | None
) -> list[Shares]:
    """Return for each tokenizer the share of each language's characters that it loses.

    If `text` is a dataset, the ids cannot tell what they lack. That is found in its `source`, or else stays unknown.
    """
    losses: list[Shares] = []
    for subject in subjects:
        if subject.tokenizer is None:
            continue
        if engine_of(subject.tokenizer).keeps_every_character:
            losses.append({lang: Share(0, total.characters) for lang, total in counted.totals.items()})
        elif isinstance(text, DatasetInput) and text.tokenizer.fingerprint == subject.tokenizer.fingerprint:
            known = _surely_whole(subject, subject.tokenizer, counted)
            doubtful = [lang for lang, share in known.items() if share is None]
            losses.append(known | _read(source, counted, subject.tokenizer, doubtful) if source else known)
        else:
            losses.append(_read(text, counted, subject.tokenizer, counted.totals))
    return losses


def _surely_whole(subject: Subject, tokenizer: Tokenizer, counted: TokenCounts) -> Shares:
    """Return no loss for each language whose ids spell as many characters as its source had, and else None."""
    engine = engine_of(tokenizer)
    shares: Shares = dict.fromkeys(counted.totals)
    added_per_document = int(adds_prefix_space(tokenizer))
    blanks_made = engine.vocabulary.bytes_of(engine.encode_text(_WITHOUT_BLANKS)).count(b" ")
    if engine.continuation_prefix or blanks_made > added_per_document:  # then equal counts prove nothing
        return shares
    unknown_id = engine.vocabulary.unknown_id
    without_blanks = spelled_characters(engine)
    for lang, total in counted.totals.items():
        counts = counted.counts[subject.number].of(lang)
        has_unknown = unknown_id is not None and counts.count_of(unknown_id) > 0
        spelled = int(counts.id_counts @ engine.vocabulary.entry_places.characters[counts.ids])
        if not has_unknown and spelled == total.characters + added_per_document * total.documents:
            shares[lang] = Share(0, int(counts.id_counts @ without_blanks[counts.ids]))
    return shares


def _read(text: AuditInput, counted: TokenCounts, tokenizer: Tokenizer, langs: Collection[str]) -> Shares:
    if not langs:
        return {}
    per_block = functools.partial(_count_block, tokenizer, pa.array(langs, pa.large_string()))
    by_block = text.scan("Looking for lost text", per_block, only=counted.blocks_with(langs))
    return sum_by_language(shares for _, shares in by_block)  # whole numbers, whose order does not matter


def _count_block(tokenizer: Tokenizer, langs: pa.Array, block: Block, all_documents: Iterator[Documents]) -> Shares:
    engine = engine_of(tokenizer)
    counter = _counter_of(tokenizer)
    shares: Shares = {}
    for documents in all_documents:
        batch = documents.batch()
        batch = batch.rows(np.asarray(pc.is_in(batch.lang, langs)))
        with naming_documents(batch):
            encoded = engine.encode(batch.text)
        losses = counter.count(batch.text, encoded)
        shares = sum_by_language([shares, of_documents(batch.lang, losses.lost, losses.characters)])
    return shares


@functools.lru_cache(maxsize=1)  # a worker's next block is nearly always for the same tokenizer
def _counter_of(tokenizer: Tokenizer) -> LossCounter:
    return LossCounter(engine_of(tokenizer))
