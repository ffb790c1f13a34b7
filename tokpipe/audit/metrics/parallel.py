"""Parallel text: what the same content costs in each language."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.audit.intervals import ratio
from tokpipe.errors import InputError, UsageError
from tokpipe.log import some
from tokpipe.text.languages import closest_matching


def find_reference(query: str, labels: Iterable[str]) -> str:
    found = closest_matching(query, labels := list(labels))
    if len(found) != 1:
        problem = f"could be any of {some(found)}" if found else f"is none of the languages found: {some(labels, 20)}"
        raise UsageError(f"--reference {query} {problem}. Name one, or see --lang-field and --lang-from-path.")
    return found[0]


def gini(values: Sequence[float]) -> float:
    costs = np.array(values)
    return float(np.abs(costs[:, None] - costs).sum() / (2 * len(costs) ** 2 * costs.mean()))


class Alignment:
    def __init__(self, tables: list[pa.Table], reference: str, aligned_by: str) -> None:
        self._table = pa.concat_tables(tables).combine_chunks()
        langs, keys = (self._table[name].combine_chunks().dictionary_encode() for name in ("lang", "key"))
        order, codes = np.argsort(langs.indices, kind="stable"), keys.indices.to_numpy()
        groups = np.split(order, np.cumsum(np.bincount(langs.indices))[:-1])
        rows = dict(zip(langs.dictionary.to_pylist(), groups, strict=True))
        partners = np.full(len(keys.dictionary), -1)
        partners[codes[rows[reference]]] = rows[reference]
        self._pairs, self.counts = {}, {}
        for lang, own in rows.items():
            distinct, times = np.unique(codes[own], return_counts=True)
            if len(distinct) < len(own):
                raise InputError(
                    f"{times.max()} texts in {lang} have {keys.dictionary[distinct[times.argmax()]].as_py()!r} as "
                    f"their {aligned_by}, so they cannot be aligned. Give --align a field that tells them apart."
                )
            paired = own[partners[codes[own]] >= 0]
            self._pairs[lang] = paired, partners[codes[paired]]
            self.counts[lang] = len(paired), len(own) + len(rows[reference]) - 2 * len(paired)
        if not any(paired for lang, (paired, _) in self.counts.items() if lang != reference):
            raise InputError(f"No text in another language has the {aligned_by} of one in {reference}. Check --align.")

    def columns(self, subject: int, lang: str) -> dict[str, Any]:
        """Nothing for a subject whose tokens are not known text by text."""
        if str(subject) not in self._table.column_names:
            return {}
        tokens = self._table[str(subject)].to_numpy()
        rows = np.stack([np.ones(len(self._pairs[lang][0])), *(tokens[side] for side in self._pairs[lang])])
        premium = ratio(np.einsum("id,jd->ij", rows, rows), 1, 2)
        return {
            **premium.columns("premium"),
            **dict(zip(("aligned_texts", "unaligned_texts"), self.counts[lang], strict=True)),
            "relative_price": premium.value,
            "relative_attention": premium.value and premium.value**2,
        }
