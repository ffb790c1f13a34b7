"""The books of an export: what became of every document that it read, and of its tokens. They must balance:

read - where - too_long - unselected - dedup - after - not_drawn + repeated - dropped = train + val

Only an export of examples has `too_long` and `cut`. The documents of `cut` stay, and so only its tokens are taken off.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tokpipe.exports.input_shards import InputShard, Removal
from tokpipe.exports.selection import Candidates
from tokpipe.exports.split_names import SPLITS, TRAIN, VAL

READ = "read"
NOT_DRAWN = "not_drawn"  # which --mix or --tokens had no room for
REPEATED = "repeated"  # the copies after the first
DROPPED = "dropped"  # with a last row
TOO_LONG = Removal.TOO_LONG.name.lower()
CUT = "cut"  # examples that have lost their ends to a best-fit row
_REMOVED = (*(removal.name.lower() for removal in Removal), NOT_DRAWN)
ENTRIES = (READ, *_REMOVED, CUT, REPEATED, DROPPED, *SPLITS)
UNITS = ("documents", "tokens")

Books = Counter[tuple[str, str]]  # by entry and unit
StoredBooks = dict[str, dict[str, int]]  # the same, as export.json has them


def books_of(candidates: Candidates, copies: dict[str, NDArray[np.int64]]) -> Books:
    """Return the books of a shard. `copies` says how often each document is in each split."""
    times = {removal.name.lower(): candidates.removals == removal for removal in Removal}
    times |= {
        NOT_DRAWN: candidates.in_train & (copies[TRAIN] == 0),
        REPEATED: np.maximum(copies[TRAIN] - 1, 0),
        TRAIN: copies[TRAIN],
        VAL: copies[VAL],
    }
    books = whole_shard(candidates.shard, READ)
    for entry, by_document in times.items():
        books[entry, "documents"] = int(by_document.sum())
        books[entry, "tokens"] = int((by_document * candidates.tokens).sum())
    books[CUT, "documents"] = int(np.count_nonzero(candidates.cut_tokens))
    books[CUT, "tokens"] = int(candidates.cut_tokens.sum())
    return books


def whole_shard(shard: InputShard, *entries: str) -> Books:
    """Return books that have all of a shard under some entries, by what its manifest says."""
    amounts = dict(zip(UNITS, (shard.documents, shard.tokens), strict=True))
    return Counter({(entry, unit): amounts[unit] for entry in entries for unit in UNITS})


def as_stored(all_books: Iterable[Books], *, has_examples: bool = True) -> StoredBooks:
    """Return the sum of some books."""
    total: Books = sum(all_books, Counter())
    entries = [entry for entry in ENTRIES if has_examples or entry not in (TOO_LONG, CUT)]
    return {entry: {unit: total[entry, unit] for unit in UNITS} for entry in entries}


def accounted_for(books: StoredBooks, unit: str) -> int:
    """Return the left side of the balance: how much the splits must hold."""
    removed = sum(books[entry][unit] for entry in (*_REMOVED, DROPPED))
    if unit == "tokens":
        removed += books[CUT][unit]
    return books[READ][unit] - removed + books[REPEATED][unit]
