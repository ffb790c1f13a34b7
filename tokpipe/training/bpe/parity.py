"""The parallel development set on which parity-aware training evens languages out."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.alignment import alignment_keys
from tokpipe.corpus.batches import Batch
from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import format_of, list_corpus
from tokpipe.corpus.plan import pack, whole
from tokpipe.corpus.scan import Block, Scan
from tokpipe.errors import InputError, UsageError
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.auditing import BY_LINE
from tokpipe.settings.fields import MB, format_size
from tokpipe.text.languages import counterpart
from tokpipe.training.sampling.reads import BLOCK_SIZE

LARGEST = 500 * MB


def _as_tables(block: Block, batches: Iterator[Batch]) -> list[pa.Table]:
    """Texts without ids of their own have ones made from their files' names, and are aligned by line."""
    tables = []
    for batch in batches:
        is_made = pc.equal(pc.utf8_slice_codeunits(batch.id, 0, len(batch.source[0].as_py())), batch.source[0])[
            0
        ].as_py()
        tables.append(
            pa.table(
                {"lang": batch.lang, "key": alignment_keys(batch, BY_LINE if is_made else "id"), "text": batch.text}
            )
        )
    return tables


def read_development_set(paths: tuple[str, ...], workers: Resources) -> pa.Table:
    corpus = Corpus(paths, text_unit="line")
    listing, books = list_corpus(corpus, quiet=True), Books()
    if listing.size > LARGEST:
        raise UsageError(f"--parity takes at most {format_size(LARGEST)}. Give a thousand sentences a language.")
    if all(format_of(source.name) == "text" for source in listing.sources):
        corpus = Corpus(paths, text_unit="line", lang_from_path="stem")
        listing = list_corpus(corpus, quiet=True)
    scan, units = Scan(_as_tables, corpus, BLOCK_SIZE, None), pack(map(whole, listing.sources), BLOCK_SIZE)
    blocks = dict(scan.values("Reading the parallel text", units, workers, books))
    books.close(corpus)
    return pa.concat_tables(table for block in sorted(blocks) for table in blocks[block])


def match_up(development: pa.Table, langs: list[str]) -> dict[str, tuple[list[str], pa.Array]]:
    """For each of its languages that the corpus has: the corpus's labels for it, and the texts common to all."""
    present, labels = development["lang"].unique().to_pylist(), dict[str, list[str]]()
    for lang in langs:
        if found := counterpart(lang, present):
            labels.setdefault(found, []).append(lang)
    if len(labels) < 2:
        raise UsageError(
            f"--parity needs two languages that the corpus has too. It has {some(present)}, "
            f"and the corpus {some(langs)}. Check the labels."
        )
    tables = {lang: development.filter(pc.field("lang") == lang) for lang in sorted(labels)}
    common = set.intersection(*(set(table["key"].to_pylist()) for table in tables.values()))
    if not common or any(len(table["key"].unique()) < len(table) for table in tables.values()):
        raise InputError("The --parity texts cannot be aligned. Give translations one id, once in each language.")
    others = sorted(set(langs).difference(*labels.values()))
    log.info(
        "Parity: %s on %s%s",
        *(counted(len(labels), "language"), counted(len(common), "text")),
        f"; {some(others)} keep their share of the merges" * bool(others),
    )
    in_all = pc.field("key").isin(list(common))
    return {lang: (labels[lang], table.filter(in_all)["text"].combine_chunks()) for lang, table in tables.items()}
