"""Documents whose own text has a BOS or an EOS, which --allow-special turns into its id."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tokpipe.corpus.books import Books
from tokpipe.corpus.signs import ENDS_WITH, STARTS_WITH, Sign
from tokpipe.dataset.column_values import EncodedBatch
from tokpipe.log import counted, log
from tokpipe.settings.recipe import Recipe
from tokpipe.tokenizer.vocabulary import Vocabulary

_MOST_BLANK_TOKENS = 8  # that are looked past at the end of a text


def spelled_marks(encoded: EncodedBatch, vocabulary: Vocabulary) -> Iterator[Sign]:
    """Yield the signs of texts that start with a BOS or end with an EOS: the run's, or the tokenizer's own."""
    rows = np.flatnonzero(encoded.text_ends > encoded.text_starts)
    first_ids = encoded.ids[encoded.text_starts[rows]]
    last_ids = _last_ids(encoded, rows, vocabulary)
    for bos_id in _distinct(encoded.recipe["bos_id"], vocabulary.bos_id):
        yield from _sign(STARTS_WITH, bos_id, encoded, rows[first_ids == bos_id])
    for eos_id in _distinct(encoded.recipe["eos_id"], vocabulary.eos_id, vocabulary.end_of_text_id):
        yield from _sign(ENDS_WITH, eos_id, encoded, rows[last_ids == eos_id])


def _distinct(*ids: int | None) -> set[int]:
    return {token_id for token_id in ids if token_id is not None}


def _last_ids(encoded: EncodedBatch, rows: NDArray[np.intp], vocabulary: Vocabulary) -> NDArray[np.int64]:
    """Return the last id of each text, before any white space such as a line's end."""
    places = encoded.text_ends[rows] - 1
    for _ in range(_MOST_BLANK_TOKENS):
        last_ids = encoded.ids[places]
        distinct = np.unique(last_ids).tolist()
        blank_ids = [token_id for token_id in distinct if vocabulary.entry_bytes.entry(token_id).isspace()]
        is_blank = np.isin(last_ids, blank_ids) & (places > encoded.text_starts[rows])
        if not is_blank.any():
            break
        places -= is_blank
    return encoded.ids[places].astype(np.int64)


def _sign(kind: str, token_id: int, encoded: EncodedBatch, rows: NDArray[np.intp]) -> Iterator[Sign]:
    if len(rows):
        source = encoded.documents.source[rows[0]].as_py()
        yield Sign(f"{kind}{token_id}", source, detail=str(token_id), times=len(rows))


def warn_of_doubled_marks(books: Books, recipe: Recipe, vocabulary: Vocabulary) -> None:
    """Warn of the documents that have a BOS or an EOS twice: from their text, and from the settings."""
    for kind, name, where in ((STARTS_WITH, "bos", "start"), (ENDS_WITH, "eos", "end")):
        token_id = recipe[f"{name}_id"]
        if sign := books.signs.get(f"{kind}{token_id}"):
            remedy = f"Give --{name} none" if sign.times == books.written else "Take it out of the text"
            log.warning(
                "The %s %s stands twice at the %s of %s, as in %s: the text has it already. %s.",
                name.upper(),
                vocabulary.text_of(token_id),
                where,
                counted(sign.times, "document"),
                sign.source,
                remedy,
            )
