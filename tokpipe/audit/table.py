"""From what was measured to the report's rows."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit import subjects
from tokpipe.audit.intervals import Estimate, ratio
from tokpipe.audit.measure import Measured
from tokpipe.audit.metrics.parallel import Alignment, find_reference, gini
from tokpipe.audit.vocabulary import Vocabulary
from tokpipe.audit.words import CONTINUED, PER_SUBJECT, SAMPLED_BYTES, SHARE, SURVIVED, WORD_TOKENS, WORDS, merge_words
from tokpipe.kernels.jit import Array
from tokpipe.text.languages import language_name

LITTLE_TEXT = 1500  # words
Row = dict[str, Any]


def _with_intervals(*names: str) -> dict[str, type]:
    return {name + edge: float for name in names for edge in ("_low", "_high")}


COLUMNS: dict[str, type] = {
    **dict.fromkeys(("tokenizer", "lang"), str),
    **dict.fromkeys(("documents", "bytes", "characters", "words", "tokens"), int),
    **dict.fromkeys(("tokens_per_word", "fertility", "continued_words", "bytes_per_token"), float),
    **dict.fromkeys(("characters_per_token", "single_token_retention", "partial_tokens", "unknown_rate"), float),
    **dict.fromkeys(("round_trip", "renyi_efficiency", "vocabulary_use"), float),
    **dict.fromkeys(("length_p50", "length_p90", "length_p99", "context_words"), int),
    **_with_intervals("words", "tokens_per_word", "fertility", "continued_words", "round_trip"),
    **dict.fromkeys(("sampled", "little_text"), bool),
    **dict.fromkeys(("sampled_bytes", "guessed_documents"), int),
    "language": str,
}
PARALLEL_COLUMNS: dict[str, type] = {
    "premium": float,
    **_with_intervals("premium"),
    **dict.fromkeys(("relative_price", "relative_attention", "gini"), float),
    **dict.fromkeys(("context_reference_words", "aligned_texts", "unaligned_texts"), int),
}


def _over(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


class Table:
    def __init__(self, measured: Measured, reference: str | None, alignment: Alignment | None) -> None:
        self._measured, self._reference, self._alignment = measured, reference, alignment
        self.columns = COLUMNS | (PARALLEL_COLUMNS if alignment else {})
        self.vocabularies = [Vocabulary(one.tokenizer) for one in measured.subjects if one.tokenizer]
        self.rows: list[Row] = []
        self.totals: list[Row] = []
        self.curve: list[Row] = []
        self.id_counts: list[Array] = []
        for k in range(len(measured.subjects)):
            self._add_subject(k)

    def _add_subject(self, k: int) -> None:
        measured = self._measured
        usage, overall = self._usage(k) if k < len(self.vocabularies) else self._baseline_usage(k)
        rows = {lang: self._row(k, lang, usage[lang]) for lang in measured.totals}
        total = self._total(k, list(rows.values()), overall)
        if self._alignment and self._reference:
            for lang, row in rows.items():
                row |= self._alignment.columns(k, lang)
                fitting = _over(rows[self._reference]["context_words"], row.get("premium"))
                row["context_reference_words"] = fitting and round(fitting)
            premiums = [row["premium"] for row in rows.values() if row.get("premium") is not None]
            for row in (*rows.values(), total):
                row["gini"] = gini(premiums) if any(premiums) else None
        for point in (point for point in self.curve if point["tokenizer"] == total["tokenizer"]):
            point["tokens_per_word"] = _over(point["tokens"], rows[point["lang"]]["words"])
        self.rows += ({name: row.get(name) for name in self.columns} for row in rows.values())
        self.totals.append({name: total.get(name) for name in self.columns if name not in ("lang", "language")})

    def _usage(self, k: int) -> tuple[dict[str, Row], Row]:
        """Each language's use of a vocabulary, and that of all. On the way, the curve."""
        measured, vocabulary, rows = self._measured, self.vocabularies[k], {}
        smaller, all_counts, all_lengths = vocabulary.smaller(measured.settings.curve_size), 0, 0
        for lang in measured.totals:
            counts, lengths = measured.counts[k].of(lang)
            rows[lang], used = vocabulary.usage(counts, lengths), np.flatnonzero(counts != 0)
            all_counts, all_lengths = all_counts + counts, all_lengths + lengths  # type: ignore[assignment]
            for size, costs in smaller.items():
                point = {"tokenizer": measured.subjects[k].name, "lang": lang, "vocab_size": size}
                parameters = size * measured.settings.model_width
                self.curve.append(
                    point | {"embedding_parameters": parameters, "tokens": int(counts[used] @ costs[used])}
                )
        self.id_counts.append(np.asarray(all_counts))
        return rows, vocabulary.usage(np.asarray(all_counts), np.asarray(all_lengths))

    def _baseline_usage(self, k: int) -> tuple[dict[str, Row], Row]:
        name, totals = self._measured.subjects[k].name, self._measured.totals
        if name != subjects.WORDS:
            return {lang: {"tokens": getattr(row, name), "unknown_rate": 0.0} for lang, row in totals.items()}, {}
        unknown, held = self._unknown_words()
        rows = {
            lang: {"tokens": round(self._words(lang).value or 0), "unknown_rate": _over(unknown[lang], held[lang])}
            for lang in totals
        }
        return rows, {"unknown_rate": _over(sum(unknown.values()), sum(held.values()))}

    def _unknown_words(self) -> tuple[dict[str, float], dict[str, float]]:
        """Held-out words that are not among the commonest of the rest, as many as the first tokenizer has entries."""
        tables = {}
        for lang, words in self._measured.words.items():
            counts, held = (words[name].to_numpy() / (self._seen(lang) or 1) for name in ("count", "held_out"))
            tables[lang] = pa.table(
                {"word": pc.utf8_ltrim(words["word"], " "), "count": counts - held, "held_out": held}
            )
        seen = merge_words(list(tables.values())).filter(pc.field("count") > 0)
        known = seen.sort_by([("count", "descending"), ("word", "ascending")])["word"][
            : len(self.vocabularies[0].sizes)
        ]
        whole = pa.concat_tables(tables.values())
        missed = whole["held_out"].to_numpy() * ~pc.is_in(whole["word"], known.combine_chunks()).to_numpy()
        parts = np.split(missed, np.cumsum([len(table) for table in tables.values()])[:-1])
        unknown = {lang: float(np.sort(part).sum()) for lang, part in zip(tables, parts, strict=True)}
        return unknown, {lang: float(np.sort(table["held_out"]).sum()) for lang, table in tables.items()}

    def _seen(self, lang: str) -> float:
        return float(self._measured.moments[lang][0, SAMPLED_BYTES]) / self._measured.totals[lang].bytes

    def _words(self, lang: str) -> Estimate:
        """Words per byte in the sample, times all bytes: one estimate serves every tokenizer."""
        per_byte = ratio(self._measured.moments[lang], WORDS, SAMPLED_BYTES, self._seen(lang))
        return Estimate(*(edge and round(edge * self._measured.totals[lang].bytes) for edge in per_byte))

    def _row(self, k: int, lang: str, usage: Row) -> Row:
        measured, seen, words = self._measured, self._seen(lang), self._words(lang)
        totals, moments, subject, offset = (
            measured.totals[lang],
            measured.moments[lang],
            measured.subjects[k],
            PER_SUBJECT * k,
        )
        per_word = Estimate(*(_over(usage["tokens"], count) for count in (words.value, words.high, words.low)))
        trip = ratio(moments, SURVIVED + offset, SHARE, seen, most=1) if subject.tokenizer else Estimate()
        row = {
            "tokenizer": subject.name,
            "lang": lang,
            "language": language_name(lang) or None,
            **usage,
            "documents": totals.documents,
            "bytes": totals.bytes,
            "characters": totals.characters,
            "guessed_documents": totals.guessed,
            "sampled_bytes": int(moments[0, SAMPLED_BYTES]),
            "sampled": seen < 1,
            "little_text": bool(moments[0, WORDS] < LITTLE_TEXT),
            **words.columns("words"),
            **per_word.columns("tokens_per_word"),
            **ratio(moments, WORD_TOKENS + offset, WORDS, seen).columns("fertility"),
            **ratio(moments, CONTINUED + offset, WORDS, seen, most=1).columns("continued_words"),
            **trip._replace(value=trip.value and round(trip.value, 9)).columns("round_trip"),
        }
        return self._derived(k, row | {"words": words.value or 0}, measured.words[lang])

    def _total(self, k: int, rows: list[Row], usage: Row) -> Row:
        summed = ("documents", "bytes", "characters", "words", "tokens", "sampled_bytes", "guessed_documents")
        total = {
            "tokenizer": rows[0]["tokenizer"],
            **usage,
            **{name: sum(row[name] for row in rows) for name in summed},
        }
        for name, weight in (("fertility", "words"), ("continued_words", "words"), ("round_trip", "documents")):
            known = [row for row in rows if row[name] is not None]
            total[name] = _over(sum(row[name] * row[weight] for row in known), sum(row[weight] for row in known))
        total |= {"sampled": any(row["sampled"] for row in rows), "little_text": total["words"] < LITTLE_TEXT}
        return self._derived(k, total | {"tokens_per_word": _over(total["tokens"], total["words"])}, self._all_words)

    def _derived(self, k: int, row: Row, words: pa.Table) -> Row:
        fitting = _over(self._measured.settings.context_window, row["tokens_per_word"])
        return row | {
            "bytes_per_token": _over(row["bytes"], row["tokens"]),
            "characters_per_token": _over(row["characters"], row["tokens"]),
            "single_token_retention": _over(int((words[str(k)].to_numpy() == 1).sum()), len(words)),
            "context_words": fitting and round(fitting),
        }

    @functools.cached_property
    def _all_words(self) -> pa.Table:
        return merge_words(list(self._measured.words.values()))


def align(measured: Measured) -> tuple[str | None, Alignment | None]:
    settings = measured.settings
    if not settings.reference or not settings.aligned_by:
        return None, None
    reference = find_reference(settings.reference, measured.totals)
    return reference, Alignment(measured.aligned, reference, settings.aligned_by)
