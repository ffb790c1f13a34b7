"""The languages that --only-lang leaves in an audit."""

import functools
import unicodedata
from typing import NamedTuple

import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.text.languages import matching


class ChosenLanguages(NamedTuple):
    """The languages that some names mean, such as `zh` for zho_Hans and zho_Hant. Without names, all are chosen."""

    names: tuple[str, ...] = ()

    def has(self, label: str) -> bool:
        return not self.names or _is_named(label, self.names)

    def mask(self, labels: pa.Array) -> Array:
        coded = labels.dictionary_encode()
        is_chosen = pa.array(map(self.has, coded.dictionary.to_pylist()), pa.bool_())
        mask: Array = is_chosen.take(coded.indices).to_numpy(zero_copy_only=False)
        return mask


ALL_LANGUAGES = ChosenLanguages()


@functools.lru_cache(maxsize=1 << 14)
def _is_named(label: str, names: tuple[str, ...]) -> bool:
    tidied = unicodedata.normalize("NFKC", label).strip(" .")  # a slip of the hand must not drop documents
    return any(matching(name, [label, tidied]) for name in names)
