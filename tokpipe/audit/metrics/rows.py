"""The metrics of one subject: in a row for one language, and in the row for all."""

import pyarrow as pa

from tokpipe.audit.measuring.checks import Checks
from tokpipe.audit.measuring.moments import SAMPLED_BYTES, SAMPLED_SHARE, WORD_COUNT, measures_of, total_of
from tokpipe.audit.measuring.shares import Share, as_number, sum_of
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.metrics.caveats import loses_text
from tokpipe.audit.metrics.columns import Row
from tokpipe.audit.metrics.intervals import Estimate, divide, estimate_ratio, whole_number
from tokpipe.audit.metrics.languages import Language
from tokpipe.audit.metrics.parallel import Alignment, gini

LITTLE_TEXT = 1500  # words
_ROUND_TRIP_DIGITS = 9
_BY_PREMIUM = ("premium", "premium_low", "premium_high", "relative_price", "relative_attention")

# How the row for all languages is made: these columns are summed, and these are averaged, each with its weight.
_SUMMED = ("documents", "bytes", "characters", "words", "tokens", "sampled_bytes", "guessed_documents")
_WEIGHTS = {"fertility": "words", "continued_words": "words", "round_trip": "documents"}


def language_row(subject: Subject, lang: str, language: Language, usage: Row, context_window: int) -> Row:
    """Return one language's row, without the columns of parallel text."""
    row = {
        "tokenizer": subject.name,
        "lang": lang,
        "language": language.name or None,
        "documents": language.total.documents,
        "bytes": language.total.bytes,
        "characters": language.total.characters,
        "guessed_documents": language.total.guessed,
        "sampled_bytes": int(total_of(language.moments, SAMPLED_BYTES)),
        "sampled": language.seen < 1,
        "little_text": total_of(language.moments, WORD_COUNT) < LITTLE_TEXT,
        **usage,
        **_word_columns(subject, language, usage["tokens"]),
        **_round_trip(subject, language).columns("round_trip"),
    }
    return row | _derived_columns(row, subject, language.word_table, context_window)


def total_row(subject: Subject, rows: list[Row], usage: Row, all_words: pa.Table, context_window: int) -> Row:
    """Return the row for all languages together."""
    total: Row = {"tokenizer": subject.name, **usage}
    for name in _SUMMED:
        total[name] = sum(row[name] for row in rows)
    for name, weight in _WEIGHTS.items():
        known = [row for row in rows if row[name] is not None]
        weighted_sum = sum(row[name] * row[weight] for row in known)
        total[name] = divide(weighted_sum, sum(row[weight] for row in known))
    total["sampled"] = any(row["sampled"] for row in rows)
    total["little_text"] = total["words"] < LITTLE_TEXT
    total["tokens_per_word"] = divide(total["tokens"], total["words"])
    return total | _derived_columns(total, subject, all_words, context_window)


def add_check_columns(rows: dict[str, Row], total: Row, checks: Checks) -> None:
    """Add what is lost and what was seen to a tokenizer's rows, which are given by language, and to its total."""
    for column, shares in checks._asdict().items():
        for lang, row in rows.items():
            row[column] = as_number(shares[lang])
    total["characters_lost"] = as_number(sum_of(checks.characters_lost.values()))
    # A small language that the record cannot tell of must not hide that the rest was seen.
    seen = [share.part for share in checks.seen_in_training.values() if share]
    total["seen_in_training"] = as_number(Share(sum(seen), total["bytes"])) if seen else None


def add_parallel_columns(subject: Subject, rows: dict[str, Row], total: Row, alignment: Alignment) -> None:
    """Add the columns of parallel text to a subject's rows, which are given by language, and to its total."""
    reference_words_in_context = rows[alignment.reference]["context_words"]
    for lang, row in rows.items():
        row.update(alignment.columns(subject, lang))
        if loses_text(rows[alignment.reference]):  # there is nothing to measure against
            row.update(dict.fromkeys(_BY_PREMIUM))
        row["context_reference_words"] = whole_number(divide(reference_words_in_context, row.get("premium")))
    premiums = [row["premium"] for row in rows.values() if row.get("premium") is not None and not loses_text(row)]
    total["gini"] = gini(premiums) if any(premiums) else None
    for row in rows.values():
        row["gini"] = total["gini"]


def _word_columns(subject: Subject, language: Language, tokens: int) -> Row:
    own = measures_of(subject.number)
    words = language.words
    tokens_per_word = Estimate(
        divide(tokens, words.value), low=divide(tokens, words.high), high=divide(tokens, words.low)
    )
    fertility = estimate_ratio(language.moments, own.word_tokens, WORD_COUNT, language.seen)
    continued_words = estimate_ratio(language.moments, own.continued_words, WORD_COUNT, language.seen, most=1)
    return {
        **words.columns("words"),
        "words": words.value or 0,
        **tokens_per_word.columns("tokens_per_word"),
        **fertility.columns("fertility"),
        **continued_words.columns("continued_words"),
    }


def _round_trip(subject: Subject, language: Language) -> Estimate:
    if subject.tokenizer is None:
        return Estimate()
    own = measures_of(subject.number)
    share = estimate_ratio(language.moments, own.round_trip, SAMPLED_SHARE, language.seen, most=1)
    if share.value is None:
        return share
    return share._replace(value=round(share.value, _ROUND_TRIP_DIGITS))


def _derived_columns(row: Row, subject: Subject, word_table: pa.Table, context_window: int) -> Row:
    """Return the columns that are found in the same way for one language and for all."""
    one_token_words = int((word_table[subject.column].to_numpy() == 1).sum())
    return {
        "bytes_per_token": divide(row["bytes"], row["tokens"]),
        "characters_per_token": divide(row["characters"], row["tokens"]),
        "single_token_retention": divide(one_token_words, len(word_table)),
        "context_words": whole_number(divide(context_window, row["tokens_per_word"])),
    }
