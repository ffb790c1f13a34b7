"""What a vocabulary holds, how a text uses it, and what a smaller one would cost."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from tokpipe.dataset.counts import percentile
from tokpipe.kernels.jit import Array
from tokpipe.log import log
from tokpipe.tokenizer import Tokenizer, engine_of

ALPHA = 2.5
RARE = 5  # an entry that occurs fewer times is listed
SMALLEST_SIZE = 1 << 10
_SCRIPT_NAMES = dict.fromkeys(("CJK", "HIRAGANA", "KATAKANA"), "Han and kana") | {"OL": "Ol Chiki", "NKO": "N'Ko"}


@functools.cache
def script_of(character: str) -> str | None:
    """Of a letter or mark, from its name."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    name = unicodedata.name(character, "").partition(" ")[0].partition("-")[0]
    return _SCRIPT_NAMES.get(name, name.capitalize() or None)


def _text(token: bytes) -> str | None:
    try:
        return token.decode()
    except UnicodeDecodeError:
        return None


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self._engine = tokenizer, engine_of(tokenizer)
        self.sizes = self._engine.vocabulary.entry_bytes.sizes()
        self._texts = list(map(_text, engine_of(tokenizer).vocabulary.entries.to_pylist()))
        self.partial = np.array([text is None for text in self._texts])

    @functools.cached_property
    def unreachable(self) -> Array | None:
        return self._engine.unreachable_entries()

    @functools.cached_property
    def scripts(self) -> Counter[str | None]:
        """Entries by the script of their last character."""
        return Counter(script_of(text[-1]) for text in self._texts if text)

    @property
    def splits_marks(self) -> bool:
        return self._engine.cuts_marks_off

    def about(self, counts: Array) -> dict[str, Any]:
        return {
            "fingerprint": self.tokenizer.fingerprint,
            "engine": self.tokenizer.engine,
            "vocab_size": len(self.sizes),
            "partial_entries": int((self.partial & (self.sizes > 1)).sum()),
            "unreachable_entries": None if self.unreachable is None else int(self.unreachable.sum()),
            "absent_entries": int(((counts == 0) & (self.sizes > 0)).sum()),
            "rare_entries": int(((counts > 0) & (counts < RARE)).sum()),
        }

    def usage(self, counts: Array, lengths: Array) -> dict[str, Any]:
        used, unknown = np.flatnonzero(counts != 0), self._engine.vocabulary.unknown_id
        tokens = int(counts[used].sum())
        row: dict[str, Any] = {f"length_p{share}": percentile(lengths, share / 100) for share in (50, 90, 99)}
        row |= {"tokens": tokens, "vocabulary_use": len(used) / len(counts)}
        if tokens:
            entropy = abs(np.log(((counts[used] / tokens) ** ALPHA).sum()) / (1 - ALPHA))
            row["renyi_efficiency"] = float(entropy / np.log(max(2, len(counts))))
            row["partial_tokens"] = int(counts[used[self.partial[used]]].sum()) / tokens
            row["unknown_rate"] = 0.0 if unknown is None else int(counts[unknown]) / tokens
        return row

    def notable(self, counts: Array) -> dict[str, Any]:
        """The entries that are rare, absent, partial or unreachable."""
        partial = self.partial & (self.sizes > 1)
        unreachable = np.zeros_like(partial) if self.unreachable is None else self.unreachable
        ids = np.flatnonzero(((counts < RARE) & (self.sizes > 0)) | partial | unreachable)
        tokens = [
            token.decode(errors="backslashreplace")
            for token in engine_of(self.tokenizer).vocabulary.entries.take(ids).to_pylist()
        ]
        return {
            "id": ids,
            "token": tokens,
            "count": counts[ids],
            "partial": partial[ids],
            "unreachable": unreachable[ids],
        }

    def smaller(self, sizes: Iterable[int]) -> dict[int, Array]:
        """For some smaller sizes and its own, the tokens that each id becomes. BPE's first merges are a BPE too."""
        model, full = self._engine.smaller_vocabularies(), len(self.sizes)
        if model is None:
            return {}
        found = {}
        for size in sorted({*(SMALLEST_SIZE << k for k in range(full.bit_length())), *sizes, full}):
            if model.smallest_size <= size <= full:
                found[size] = model.costs_at(size)
        for size in set(sizes) - found.keys():
            log.warning(
                "%s has no size %s; its sizes run from %s to %s.", self.tokenizer.name, size, model.smallest_size, full
            )
        return found
