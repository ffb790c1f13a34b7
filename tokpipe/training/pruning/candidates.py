"""Which of a base's entries may stay, and which must."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer.models.bpe.model import Bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.vocabulary import whole_characters
from tokpipe.training.halves import Level, with_uses_as_half
from tokpipe.training.pruning import required
from tokpipe.training.pruning.source import Source


class Candidates(NamedTuple):
    """The entries to choose among. Both masks are by id, and have the halves of all that they have."""

    may_stay: Array
    must_stay: Array
    levels: list[Level]  # of the candidates that need their halves


def find_candidates(source: Source, levels: list[Level], unreachable: Collection[int]) -> Candidates:
    """Return the entries that some text is encoded as, and that are not merged from one that no text is."""
    is_reachable = ~_mask(source, unreachable)
    must_stay = _mask(source, required.named_ids(source)) | _mask(source, required.byte_ids(source))
    must_stay |= _mask(source, required.spelling_ids(source)) & is_reachable
    may_stay = must_stay | (_mask(source, _given_without_merges(source)) & is_reachable)

    # An entry is made if its halves are, and they may stay. A whole word of `ignore_merges` may stay without that.
    is_made = may_stay.copy()
    for level in levels:
        is_made[level.ids] = False
    made_levels = []
    for level in levels:
        has_halves = is_made[level.lefts] & is_made[level.rights]
        made = level.where(has_halves & (is_reachable | must_stay)[level.ids])
        is_made[made.ids] = True
        made_levels.append(made)
    must_stay = with_uses_as_half(must_stay, made_levels)  # to add booleans is to `or` them
    return Candidates(may_stay | is_made, must_stay, made_levels)


def _given_without_merges(source: Source) -> list[int]:
    """Return the entries that the model gives though no merge makes them."""
    model = source.model
    if isinstance(model, Bpe):
        ids = model.entry_ids.tolist() if model.ignore_merges else []
        return [entry_id for entry_id in ids if whole_characters(model.entry_bytes.entry(entry_id))]
    if isinstance(model, CharacterBpe) and not model.ignore_merges:
        return [entry_id for name, entry_id in model.vocab.items() if len(name) == 1]
    return [entry_id for name, entry_id in model.vocab.items() if name]


def _mask(source: Source, ids: Collection[int] | Array) -> Array:
    mask = np.zeros(source.size, bool)
    mask[np.fromiter(ids, np.int64)] = True
    return mask
