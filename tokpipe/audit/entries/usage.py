"""How often a corpus uses each entry, and which entries a model is likely to have seen too seldom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tokpipe.audit.entries.table import Kind
from tokpipe.audit.measuring.corpus_input import BLOCK_SIZE, CorpusInput
from tokpipe.audit.measuring.dataset_input import DatasetInput
from tokpipe.audit.measuring.subjects import make_subjects
from tokpipe.audit.measuring.tokens import count_tokens
from tokpipe.audit.metrics.vocabulary import RARE
from tokpipe.corpus.listing_log import list_each
from tokpipe.corpus.plan import plan_units
from tokpipe.dataset.named import open_datasets
from tokpipe.dataset.stored_tokenizer import dataset_tokenizer
from tokpipe.kernels.arrays import Array
from tokpipe.log import about, log
from tokpipe.settings import Resources
from tokpipe.settings.corpus import Corpora
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.document_marks import special_tokens_of

# By Zipf's law the last of V entries has about one token in 20 V, so a smaller corpus leaves it rare by chance.
ENOUGH_TOKENS_PER_ENTRY = 20 * RARE

# The entries whose absence from a corpus tells something. The others are not meant to occur in text, or cannot.
IS_JUDGED = (pl.col("kind") == Kind.ORDINARY.value) & ~pl.col("unreachable").fill_null(False)

Inputs = dict[str, CorpusInput | DatasetInput]  # by name


class Usage(NamedTuple):
    """What was counted in all inputs together. No BOS or EOS is."""

    documents: int
    bytes: int
    id_counts: Array


def corpus_inputs(corpora: Corpora, tokenizer: Tokenizer, resources: Resources) -> Inputs:
    """List some corpora, and plan how they are read."""
    spelled = special_tokens_of(tokenizer)
    inputs: Inputs = {}
    for name, listing in list_each(corpora).items():
        corpus = corpora[name]
        units = plan_units(listing.sources, corpus, BLOCK_SIZE)
        inputs[name] = CorpusInput(corpus, units, BLOCK_SIZE, None, resources, special_tokens=spelled)
    return inputs


def dataset_inputs(folders: Sequence[Location], resources: Resources) -> Inputs:
    """Open some finished datasets."""
    inputs: Inputs = {}
    for name, folder, manifest in open_datasets(folders):
        inputs[name] = DatasetInput(folder, manifest, dataset_tokenizer(folder, manifest), resources)
    return inputs


def count_usage(inputs: Inputs, tokenizer: Tokenizer) -> Usage:
    """Count each id in all of some inputs."""
    documents = 0
    size = 0
    id_counts = np.zeros(tokenizer.vocab_size, np.int64)
    for name, text in inputs.items():
        with about(name):
            subjects = make_subjects(_tokenizers_for(text, tokenizer), baselines=False)
            found = count_tokens(text, subjects, aligned_by=None)
        for total in found.totals.values():
            documents += total.documents
            size += total.bytes
        id_counts += found.counts[-1].of_all(found.totals).by_id(tokenizer.vocab_size)
    return Usage(documents, size, id_counts)


def _tokenizers_for(text: CorpusInput | DatasetInput, tokenizer: Tokenizer) -> list[Tokenizer]:
    """Return the tokenizers to count an input under, the wanted one last. A dataset needs its own first."""
    if isinstance(text, CorpusInput) or text.tokenizer.fingerprint == tokenizer.fingerprint:
        return [tokenizer]
    if not engine_of(text.tokenizer).keeps_most_text:
        log.warning(
            "The text is decoded from the ids of %s, which does not give all of it back. For exact counts, give "
            "--corpus the text itself.",
            text.tokenizer.name,
        )
    return [text.tokenizer, tokenizer]


def with_usage(table: pl.DataFrame, usage: Usage) -> pl.DataFrame:
    """Add the columns `count` and `under_trained`."""
    count = pl.col("count")
    table = table.with_columns(count=usage.id_counts[table["id"].to_numpy()])
    # An entry that occurs is reachable, whatever its own text is encoded as.
    table = table.with_columns(unreachable=pl.when(count > 0).then(False).otherwise("unreachable"))
    return table.with_columns(under_trained=IS_JUDGED & (count < RARE))
