"""The parallel development set on which parity-aware training evens languages out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.alignment import alignment_keys, labelled_by_file
from tokpipe.corpus.batches import Batch
from tokpipe.corpus.books import Books
from tokpipe.corpus.formats.table import format_by_extension, is_named_plain_text, without_compression
from tokpipe.corpus.listing import list_corpus
from tokpipe.corpus.plan import Span, pack_units
from tokpipe.corpus.scan import Block, Scan
from tokpipe.errors import InputError, UsageError
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.auditing import BY_LINE
from tokpipe.settings.sizes import MB, format_size
from tokpipe.text.languages import counterpart
from tokpipe.training.sampling.reads import BLOCK_SIZE

LARGEST_SET = 500 * MB


class MatchedLanguage(NamedTuple):
    """A language that both the development set and the corpus have."""

    labels: list[str]  # the corpus's labels for it
    texts: pa.Array  # its translations of the texts that every matched language has


def read_development_set(paths: tuple[str, ...], resources: Resources) -> pa.Table:
    """Return the `lang`, `key` and `text` of every document. Translations of one text share a key."""
    corpus = Corpus(paths, text_unit="line")
    listing = list_corpus(corpus)
    if listing.size > LARGEST_SET:
        raise UsageError(f"--parity takes at most {format_size(LARGEST_SET)}. Give a thousand sentences a language.")
    if all(_is_plain_text(source.name) for source in listing.sources):
        corpus = labelled_by_file(corpus)
        listing = list_corpus(corpus)
    units = pack_units([Span.whole(source) for source in listing.sources], BLOCK_SIZE)
    scan = Scan(_read_block, corpus, BLOCK_SIZE, scratch=None)
    books = Books()
    tables_by_block = dict(scan.values("Reading the parallel text", units, resources, books))
    books.close(corpus, listing.sources)
    return pa.concat_tables(table for block in sorted(tables_by_block) for table in tables_by_block[block])


def _is_plain_text(name: str) -> bool:
    """Return whether a file is named as text, or with a language for its extension, as dev.de is."""
    if format_by_extension(name):
        return is_named_plain_text(name)
    return re.search(r"\.[a-z]{2}$", without_compression(name)) is not None


def _read_block(block: Block, batches: Iterator[Batch]) -> list[pa.Table]:
    tables = []
    for batch in batches:
        keys = alignment_keys(batch, "id" if _has_own_ids(batch) else BY_LINE)
        tables.append(pa.table({"lang": batch.lang, "key": keys, "text": batch.text}))
    return tables


def _has_own_ids(batch: Batch) -> bool:
    """Tell by its first document whether a batch came with ids. One that tokpipe makes starts with the file's name."""
    first_id: str = batch.id[0].as_py()
    return not first_id.startswith(batch.source[0].as_py())


def match_languages(development: pa.Table, corpus_labels: list[str]) -> list[MatchedLanguage]:
    """Return the languages of the development set that the corpus has too, sorted by their labels in the set."""
    development_labels = development["lang"].unique().to_pylist()
    labels = _corpus_labels_by_language(development_labels, corpus_labels)
    if lacking := sorted(set(development_labels) - labels.keys()):
        log.warning(
            "--parity leaves out %s that the sample has no text of: %s. Add text, or mend its labels with --lang-map.",
            counted(len(lacking), "language"),
            ", ".join(lacking),
        )
    tables = {lang: development.filter(pc.field("lang") == lang) for lang in sorted(labels)}
    common_keys = _common_keys(tables.values())

    others = sorted(set(corpus_labels).difference(*labels.values()))
    log.info(
        "Parity: %s on %s%s",
        counted(len(labels), "language"),
        counted(len(common_keys), "text"),
        f"; {some(others)} keep their share of the merges" if others else "",
    )
    is_common = pc.field("key").isin(list(common_keys))
    return [
        MatchedLanguage(labels[lang], table.filter(is_common)["text"].combine_chunks())
        for lang, table in tables.items()
    ]


def _corpus_labels_by_language(development_labels: list[str], corpus_labels: list[str]) -> dict[str, list[str]]:
    """Return, for each label of the development set, the corpus's labels that mean the same, if there are any."""
    labels = defaultdict(list)
    for label in corpus_labels:
        if lang := counterpart(label, development_labels):
            labels[lang].append(label)
    if len(labels) < 2:
        raise UsageError(
            f"--parity needs two languages that the corpus has too. It has {some(development_labels)}, "
            f"and the corpus {some(corpus_labels)}. Check the labels."
        )
    return labels


def _common_keys(tables: Collection[pa.Table]) -> set[str]:
    """Return the keys that every language's table has."""
    common: set[str] = set.intersection(*(set(table["key"].to_pylist()) for table in tables))
    has_repeated_key = any(len(table["key"].unique()) < len(table) for table in tables)
    if not common or has_repeated_key:
        raise InputError("The --parity texts cannot be aligned. Give translations one id, once in each language.")
    return common
