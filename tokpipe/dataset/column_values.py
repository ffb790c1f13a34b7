"""From a batch of documents to the values of a shard's columns, for `encode` and for `verify --reencode` alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.chat.masks import encode_examples
from tokpipe.corpus.batches import Batch, naming_documents
from tokpipe.dataset.layout import INPUT_IDS, LOSS_MASK, Layout
from tokpipe.settings.examples import ALL_TOKENS
from tokpipe.settings.recipe import Recipe
from tokpipe.text.arrays import id_lists
from tokpipe.text.hashes import text_hashes
from tokpipe.tokenizer import Tokenizer, engine_of


@dataclass(frozen=True)
class EncodedBatch:
    """A batch of documents with their ids."""

    documents: Batch
    recipe: Recipe
    ids: NDArray[Any]  # of all the documents end to end, with BOS and EOS
    bounds: NDArray[np.int64]  # where each document's ids start, and then where the last one's end
    lost: int = 0  # characters that the tokenizer has no token for
    mask: NDArray[np.uint8] | None = None  # of examples: 1 for each id that is trained on

    @property
    def text_starts(self) -> NDArray[np.int64]:
        """Where the ids of each document's text start, after any BOS."""
        starts = self.bounds[:-1]
        return starts if self.recipe["bos_id"] is None else starts + 1

    @property
    def text_ends(self) -> NDArray[np.int64]:
        """Where the ids of each document's text end, before any EOS."""
        ends = self.bounds[1:]
        return ends if self.recipe["eos_id"] is None else ends - 1

    def token_columns(self, layout: Layout) -> pa.RecordBatch:
        """Make the columns of a layout that have a value for each token."""
        schema = layout.token_schema
        return pa.record_batch([id_lists(VALUES[name](self), self.bounds) for name in schema.names], schema=schema)

    def document_columns(self, layout: Layout) -> pa.RecordBatch:
        """Make the columns of a layout that have one value for each document."""
        schema = layout.document_schema
        kept = dict(zip(layout.kept_schema.names, self.documents.kept, strict=True))
        columns = [kept[name] if name in kept else VALUES[name](self) for name in schema.names]
        return pa.record_batch(columns, schema=schema)


# How each column of layout.py gets its values, which are then cast to its type. A token column's values are one flat
# NumPy array that is as long as the ids.
VALUES: dict[str, Callable[[EncodedBatch], Any]] = {
    "id": lambda batch: batch.documents.id,
    "lang": lambda batch: batch.documents.lang,
    INPUT_IDS: lambda batch: batch.ids,
    "source": lambda batch: batch.documents.source,
    "position": lambda batch: batch.documents.position,
    "bytes": lambda batch: pc.binary_length(batch.documents.text),
    "tokens": lambda batch: np.diff(batch.bounds),
    "text_hash": lambda batch: text_hashes(batch.documents.text),
    "lang_guessed": lambda batch: batch.documents.guessed,
    LOSS_MASK: lambda batch: batch.mask,
}


def encode_documents(
    documents: Batch, tokenizer: Tokenizer, recipe: Recipe, out: NDArray[Any] | None = None
) -> EncodedBatch:
    """Encode a batch as a dataset's recipe says. The ids are written to `out` if they fit there."""
    with naming_documents(documents):
        if documents.examples:
            masked = encode_examples(engine_of(tokenizer), documents.text, documents.examples)
            masked = masked.with_marks(recipe["bos_id"], recipe["eos_id"], trains_all=recipe["loss"] == ALL_TOKENS)
            return EncodedBatch(documents, recipe, masked.ids, masked.bounds, masked.lost, masked.mask)
        ids, bounds, lost = engine_of(tokenizer).encode(
            documents.text,
            allow_special=recipe["allow_special"],
            bos_id=recipe["bos_id"],
            eos_id=recipe["eos_id"],
            out=out,
        )
    return EncodedBatch(documents, recipe, ids, bounds, lost)
