"""Parallel text: what the same content costs in each language."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.audit.measuring.moments import ONE, moments_of, moments_of_tokens
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.metrics.columns import Row
from tokpipe.audit.metrics.intervals import estimate_ratio
from tokpipe.errors import InputError, UsageError
from tokpipe.kernels.arrays import Array
from tokpipe.log import some
from tokpipe.text.languages import closest_matching

# The measures of a pair of texts, after ONE.
_OWN_TOKENS = 1
_REFERENCE_TOKENS = 2
_PAIR_MEASURES = 3

_NO_ROW = -1
MOST_LABELS_NAMED = 20


def find_reference(query: str, labels: Iterable[str]) -> str:
    """Return the one label that --reference means."""
    labels = list(labels)
    found = closest_matching(query, labels)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"could be any of {some(found)}"
    else:
        problem = f"is none of the languages found: {some(labels, MOST_LABELS_NAMED)}"
    raise UsageError(f"--reference {query} {problem}. Name one, or see --lang-field and --lang-from-path.")


def gini(values: Sequence[float]) -> float:
    """Return the Gini coefficient of some costs, which is 0 if they are all equal."""
    costs = np.array(values)
    differences = np.abs(costs[:, None] - costs)
    return float(differences.sum() / (2 * len(costs) ** 2 * costs.mean()))


class _Pairs(NamedTuple):
    """One language's texts that the reference has too."""

    own_rows: Array
    reference_rows: Array
    unaligned: int  # the texts that only one of the two languages has


class Alignment:
    """Pairs each text with the one in the reference language that has the same key."""

    def __init__(self, tables: list[pa.Table], reference: str, aligned_by: str) -> None:
        """`tables` are those of `TokenCounts.aligned`."""
        self.reference = reference
        self._table = pa.concat_tables(tables).combine_chunks()
        self._pairs = _pair_texts(self._table, reference, aligned_by)
        if not any(len(pairs.own_rows) for lang, pairs in self._pairs.items() if lang != reference):
            raise InputError(f"No text in another language has the {aligned_by} of one in {reference}. Check --align.")

    def token_moments(self, subjects: list[Subject]) -> Array:
        """Return the moments of the tokenizers' tokens. A text's translations are alike, so they count as one."""
        texts = self._table["key"].combine_chunks().dictionary_encode().indices.to_numpy()
        columns = [self._table[subject.column].to_numpy() for subject in subjects if subject.tokenizer]
        return moments_of_tokens([np.bincount(texts, weights=tokens) for tokens in columns])

    def columns(self, subject: Subject, lang: str) -> Row:
        """Return a language's premium and what follows from it, if the subject's tokens are known for each text."""
        if subject.column not in self._table.column_names:
            return {}
        tokens = self._table[subject.column].to_numpy()
        pairs = self._pairs[lang]
        measures = np.empty((len(pairs.own_rows), _PAIR_MEASURES))
        measures[:, ONE] = 1
        measures[:, _OWN_TOKENS] = tokens[pairs.own_rows]
        measures[:, _REFERENCE_TOKENS] = tokens[pairs.reference_rows]
        premium = estimate_ratio(moments_of(measures), _OWN_TOKENS, _REFERENCE_TOKENS)
        return {
            **premium.columns("premium"),
            "aligned_texts": len(pairs.own_rows),
            "unaligned_texts": pairs.unaligned,
            "relative_price": premium.value,
            "relative_attention": None if premium.value is None else premium.value**2,
        }


def _pair_texts(table: pa.Table, reference: str, aligned_by: str) -> dict[str, _Pairs]:
    rows_by_language = _rows_by_language(table)
    keys = table["key"].combine_chunks().dictionary_encode()
    key_numbers = keys.indices.to_numpy()
    reference_rows = rows_by_language[reference]
    reference_row_of_key = np.full(len(keys.dictionary), _NO_ROW)
    reference_row_of_key[key_numbers[reference_rows]] = reference_rows
    pairs = {}
    for lang, rows in rows_by_language.items():
        _refuse_repeated_keys(key_numbers[rows], keys.dictionary, lang, aligned_by)
        partners = reference_row_of_key[key_numbers[rows]]
        is_paired = partners != _NO_ROW
        unaligned = len(rows) + len(reference_rows) - 2 * int(is_paired.sum())
        pairs[lang] = _Pairs(rows[is_paired], partners[is_paired], unaligned)
    return pairs


def _rows_by_language(table: pa.Table) -> dict[str, Array]:
    langs = table["lang"].combine_chunks().dictionary_encode()
    sorted_rows = np.argsort(langs.indices, kind="stable")
    ends = np.cumsum(np.bincount(langs.indices))
    return dict(zip(langs.dictionary.to_pylist(), np.split(sorted_rows, ends[:-1]), strict=True))


def _refuse_repeated_keys(key_numbers: Array, keys: pa.Array, lang: str, aligned_by: str) -> None:
    distinct, times = np.unique(key_numbers, return_counts=True)
    if len(distinct) < len(key_numbers):
        commonest = keys[distinct[times.argmax()]].as_py()
        raise InputError(
            f"{times.max()} texts in {lang} have {commonest!r} as their {aligned_by}, so they cannot be aligned. "
            "Give --align a field that tells them apart."
        )
