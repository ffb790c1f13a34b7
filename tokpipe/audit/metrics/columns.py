"""The columns of report.csv and curve.csv, which are also the keys of their rows in report.json."""

from typing import Any

from tokpipe.settings.keeping import DATASET_COLUMN

Row = dict[str, Any]
Report = dict[str, Any]  # the content of report.json

COLUMN_TYPES: dict[str, type] = {
    "tokenizer": str,
    "lang": str,
    "documents": int,
    "bytes": int,
    "characters": int,
    "words": int,
    "tokens": int,
    "tokens_per_word": float,
    "fertility": float,
    "continued_words": float,
    "bytes_per_token": float,
    "characters_per_token": float,
    "single_token_retention": float,
    "partial_tokens": float,
    "unknown_rate": float,
    "round_trip": float,
    "renyi_efficiency": float,
    "vocabulary_use": float,
    "length_p50": int,
    "length_p90": int,
    "length_p99": int,
    "context_words": int,
    "words_low": float,
    "words_high": float,
    "tokens_per_word_low": float,
    "tokens_per_word_high": float,
    "fertility_low": float,
    "fertility_high": float,
    "continued_words_low": float,
    "continued_words_high": float,
    "round_trip_low": float,
    "round_trip_high": float,
    "sampled": bool,
    "little_text": bool,
    "sampled_bytes": int,
    "guessed_documents": int,
    "language": str,
}
# These follow in a report on parallel text.
PARALLEL_COLUMN_TYPES: dict[str, type] = {
    "premium": float,
    "premium_low": float,
    "premium_high": float,
    "relative_price": float,
    "relative_attention": float,
    "gini": float,
    "context_reference_words": int,
    "aligned_texts": int,
    "unaligned_texts": int,
}
# These come last in every report, so that the columns of earlier releases keep their places.
CHECK_COLUMN_TYPES: dict[str, type] = {"characters_lost": float, "seen_in_training": float}
CURVE_COLUMN_TYPES: dict[str, type] = {
    "tokenizer": str,
    "lang": str,
    "vocab_size": int,
    "embedding_parameters": int,
    "tokens": int,
    "tokens_per_word": float,
}


def column_types(is_parallel: bool, by_dataset: bool = False) -> dict[str, type]:
    """Return the columns of a report in their order, each with the type of its values."""
    parallel = PARALLEL_COLUMN_TYPES if is_parallel else {}
    dataset: dict[str, type] = {DATASET_COLUMN: str} if by_dataset else {}
    return COLUMN_TYPES | parallel | dataset | CHECK_COLUMN_TYPES
