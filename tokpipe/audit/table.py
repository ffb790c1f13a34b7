"""From sums to the report's table."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tokpipe.audit import sampling
from tokpipe.audit.totals import TOKENS, Totals
from tokpipe.audit.words import WORD_TOKENS, segmenter
from tokpipe.settings import WordCounting
from tokpipe.settings.fields import format_size
from tokpipe.tokenizer import Tokenizer
from tokpipe.version import __version__

FORMAT, VERSION = "tokpipe-report", 1
COLUMNS = {
    "tokenizer": pl.String,
    "lang": pl.String,
    **dict.fromkeys(("documents", "bytes", "characters", "words", "tokens"), pl.Int64),
    **dict.fromkeys(("tokens_per_word", "fertility", "continued_words", "bytes_per_token"), pl.Float64),
    "sampled": pl.Boolean,
    "sampled_bytes": pl.Int64,
}
_SUMS = ("documents", "bytes", "characters", "tokens", "sampled_bytes", "words", "word_tokens", "continued")
# Written without spaces, so that ICU finds words by dictionary.
_UNSPACED = ("zh", "zho", "cmn", "yue", "ja", "jpn", "th", "tha", "lo", "lao", "km", "khm", "my", "mya")


def build_report(
    totals: Totals, words: Totals, tokenizers: Sequence[Tokenizer], settings: WordCounting
) -> dict[str, Any]:
    """The content of report.json."""
    names = _distinct_names(tokenizers)
    counted = words.as_lists()
    nothing = [0] * (WORD_TOKENS + 2 * len(names))
    rows = [
        (name, lang, *row[:TOKENS], row[TOKENS + k], *found[:WORD_TOKENS], *found[WORD_TOKENS + 2 * k :][:2])
        for k, name in enumerate(names)
        for lang, row in totals.as_lists().items()
        for found in [counted.get(lang, nothing)]
    ]
    sums = pl.DataFrame(
        rows, {"tokenizer": pl.String, "lang": pl.String, **dict.fromkeys(_SUMS, pl.Int64)}, orient="row"
    )
    # Words per byte in the sample, times all bytes: one estimate serves every tokenizer.
    scale = pl.col("bytes") / pl.col("sampled_bytes").clip(1)
    sums = sums.with_columns(
        pl.col("words", "word_tokens", "continued") * scale, sampled=pl.col("sampled_bytes") < pl.col("bytes")
    )
    overall = sums.group_by("tokenizer", maintain_order=True).agg(pl.col(_SUMS).sum(), pl.col("sampled").any())
    table = _ratios(sums).select(list(COLUMNS))
    method = {
        "words": settings.words,
        "segmenter": segmenter(settings.words),
        "word_sample": sampling.budget(settings, len(totals.rows)),
        "seed": settings.seed,
    }
    return {
        "format": FORMAT,
        "format_version": VERSION,
        "tokpipe": __version__,
        "method": method,
        "tokenizers": [
            {"name": name, "fingerprint": tokenizer.fingerprint, "vocab_size": tokenizer.vocab_size}
            for name, tokenizer in zip(names, tokenizers, strict=True)
        ],
        "notes": _notes(table.filter(pl.col("tokenizer") == names[0]), method),
        "totals": _ratios(overall).select(name for name in COLUMNS if name != "lang").to_dicts(),
        "rows": table.to_dicts(),
    }


def as_frame(report: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(report["rows"], COLUMNS)


def _ratios(sums: pl.DataFrame) -> pl.DataFrame:
    words = pl.when(pl.col("words") > 0).then("words")  # no words, no ratio
    return sums.with_columns(
        words=pl.col("words").round().cast(pl.Int64),
        tokens_per_word=pl.col("tokens") / words.round().clip(1),
        fertility=pl.col("word_tokens") / words,
        continued_words=pl.col("continued") / words,
        bytes_per_token=pl.col("bytes") / pl.when(pl.col("tokens") > 0).then("tokens"),
    )


def _distinct_names(tokenizers: Sequence[Tokenizer]) -> list[str]:
    names = [tokenizer.name for tokenizer in tokenizers]
    return [f"{name} ({k})" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]


def _notes(table: pl.DataFrame, method: dict[str, Any]) -> list[str]:
    notes = []
    if sampled := int(table["sampled"].sum()):
        notes.append(
            f"For {sampled} of {len(table)} languages (marked ~), words, tokens per word, fertility and continued "
            f"words are estimated from a sample of {format_size(method['word_sample'])} each, with seed "
            f"{method['seed']}. Documents, bytes, characters and tokens are exact."
        )
    if table["lang"].str.to_lowercase().str.extract(r"^([a-z]+)").is_in(_UNSPACED).any():
        notes.append(
            "Chinese, Japanese, Thai and their like have no spaces between words, so "
            + (
                "ICU finds them by dictionary and their word metrics are approximate."
                if method["words"] == "icu"
                else "splitting at white space misses most of their words. Use --words icu."
            )
        )
    return notes
