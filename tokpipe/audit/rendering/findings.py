"""The report's findings, notes and examples, in plain words."""

import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit.rendering.display import full_name, ranked
from tokpipe.audit.table import LITTLE_TEXT, Row
from tokpipe.audit.vocabulary import Vocabulary, script_of
from tokpipe.audit.words import EXCERPT
from tokpipe.log import counted, some
from tokpipe.settings.sizes import format_size
from tokpipe.text.languages import matching
from tokpipe.text.showing import visible_token
from tokpipe.tokenizer import Tokenizer, engine_of

COSTLIEST, FRAGMENTED, COMMON = 3, 4, 300
LONGEST_WORD = 100  # bytes; anything longer is seldom a word
MANY_PARTIAL, MANY_MARKS, FEW_ENTRIES = 0.2, 0.3, 2000
_UNSPACED = ("zh", "yue", "ja", "th", "lo", "km", "my")  # so that ICU finds their words by dictionary


def common_words(words: pa.Table) -> list[str]:
    return list(words.sort_by([("count", "descending"), ("word", "ascending")])["word"][:COMMON].to_pylist())


def causes(row: Row, words: list[str], vocabulary: Vocabulary) -> list[str]:
    found = []
    if (row["unknown_rate"] or 0) > 0.01:
        found.append(f"{row['unknown_rate']:.0%} of its tokens are the unknown token")
    if (row["partial_tokens"] or 0) > MANY_PARTIAL:
        found.append(f"{row['partial_tokens']:.0%} of its tokens are partial characters")
    marked = sum(any(unicodedata.category(one).startswith("M") for one in word) for word in words)
    if vocabulary.splits_marks and marked > MANY_MARKS * len(words):
        found.append("the split pattern cuts its vowel and tone marks from their letters")
    for script, _ in Counter(filter(None, map(script_of, "".join(words)))).most_common(1):
        if (entries := vocabulary.scripts[script]) < min(FEW_ENTRIES, len(vocabulary.sizes) // 10):
            few = f"only {counted(entries, 'token')}" if entries else "no tokens"
            found.append(f"the vocabulary has {few} in {script} script")
    if not found and row["single_token_retention"] is not None:
        found.append(f"only {row['single_token_retention']:.0%} of its distinct words are one token")
    return found


def findings(report: dict[str, Any], total: Row, words: dict[str, pa.Table], vocabulary: Vocabulary) -> Row:
    """For one tokenizer: a summary, and the languages that pay most, with likely causes."""
    method, measure = report["method"], "premium" if report["method"]["reference"] else "tokens_per_word"
    rows = [row for row in ranked(report, total["tokenizer"]) if row[measure] and row["tokens_per_word"]]
    if method["reference"]:  # translations of one text can be compared, however short
        base = next((row for row in rows if row["lang"] == method["reference"]), None)
    else:
        rows = [row for row in rows if not row["little_text"]] or rows
        base = rows[-1] if rows else None
    if base is None:
        return {"tokenizer": total["tokenizer"], "summary": "There are no words to measure.", "languages": []}
    window = f"A context window of {method['context_window']:,} tokens holds"
    if measure == "premium":
        summary = (
            f"For the same content, the median language needs {np.median([row['premium'] for row in rows]):.1f} times "
            f"the tokens of {full_name(base)}, and {sum(row['premium'] > 2 for row in rows)} of {len(rows)} need more "
            f"than twice as many. The Gini coefficient is {total['gini']:.3f}, where 0 is equal cost. {window} "
            f"{base['context_words']:,} words of {full_name(base)}."
        )
    else:
        cheapest = f" The cheapest language is {full_name(base)}, at {base['tokens_per_word']:.2f}." * (len(rows) > 1)
        summary = f"A word costs {total['tokens_per_word']:.2f} tokens on average.{cheapest}"
    languages = []
    for row in (row for row in rows[:COSTLIEST] if row[measure] > base[measure] or len(rows) == 1):
        if measure == "premium":
            cost = (
                f"pays {row['premium']:.1f} times the price and up to {row['relative_attention']:.3g} times the "
                "attention cost. The window holds the content of "
                f"{row['context_reference_words'] or 0:,} of those words."
            )
        else:
            cost = (
                f"needs {row['tokens_per_word']:.2f} tokens per word. {window} {row['context_words']:,} of its words."
            )
        found = causes(row, common_words(words[row["lang"]]), vocabulary)
        languages.append({"lang": row["lang"], "name": full_name(row), "cost": cost, "causes": found})
    return {"tokenizer": total["tokenizer"], "summary": summary, "languages": languages}


def notes(report: dict[str, Any]) -> list[str]:
    method, found = report["method"], []
    rows = [row for row in report["rows"] if row["tokenizer"] == report["totals"][0]["tokenizer"]]
    if sampled := sum(row["sampled"] for row in rows):
        found.append(
            f"For {sampled} of {len(rows)} languages (marked ~), the metrics of words and of the round trip are "
            f"estimated from a sample of {format_size(method['word_sample'])} each, with seed {method['seed']}. "
            "Documents, bytes, characters and tokens are exact."
        )
    if little := [row["lang"] for row in rows if row["little_text"]]:
        found.append(f"Too little text to rely on, under {LITTLE_TEXT:,} words (marked !): {some(little)}.")
    if guessed := sum(row["guessed_documents"] for row in rows):
        found.append(
            f"The language of {counted(guessed, 'document')} was guessed by py3langid (marked ?). It takes a language "
            "that it does not know for one that it does."
        )
    if unaligned := [f"{row['lang']} {row['unaligned_texts']:,}" for row in rows if row.get("unaligned_texts")]:
        found.append(f"Premium and Gini leave out the texts that only one side has: {some(unaligned)}.")
        found[-1] += " If a file has lost or gained a line, all later ones are misaligned." * (
            method["align"] == "line"
        )
    if any(matching(code, (row["lang"] for row in rows)) for code in _UNSPACED):
        by_icu = "ICU finds them by dictionary and their word metrics are approximate."
        by_blanks = "splitting at white space misses most of their words. Use --words icu."
        found.append(
            "Chinese, Japanese, Thai and their like have no spaces between words, so "
            + (by_icu if method["words"] == "icu" else by_blanks)
        )
    return found


def _tokens(text: str, tokenizer: Tokenizer) -> list[tuple[str, int]]:
    ids = tokenizer.encode(text)
    return list(
        zip(
            map(visible_token, engine_of(tokenizer).vocabulary.entries.take(np.array(ids, np.int64)).to_pylist()),
            ids,
            strict=True,
        )
    )


def example(excerpt: str, words: pa.Table, subject: int, tokenizer: Tokenizer) -> dict[str, Any]:
    """A sentence, and the words that fall into the most tokens. Of those, ones that recur are preferred."""
    if len(excerpt) > EXCERPT:
        excerpt = excerpt[: place if (place := excerpt.rfind(" ")) > EXCERPT // 2 else EXCERPT]
    is_short = pc.binary_length(words["word"]).to_numpy() <= LONGEST_WORD
    rank = (words[str(subject)].to_numpy() + 1000 * (words["count"].to_numpy() > 1)) * is_short
    least = max(1, np.sort(rank)[-FRAGMENTED:][0]) if len(rank) else 1
    best = (
        words.append_column("rank", [rank])
        .filter(rank >= least)
        .sort_by([("rank", "descending"), ("word", "ascending")])
    )
    fragmented = [_tokens(word, tokenizer) for word in best["word"][:FRAGMENTED].to_pylist()]
    return {
        "text": excerpt,
        "tokens": _tokens(excerpt, tokenizer),
        "words": [one for one in fragmented if len(one) > 1],
    }
