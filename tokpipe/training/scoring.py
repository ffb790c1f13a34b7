"""Scoring a new tokenizer on the text that was held out of its sample."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.log import counted, log, some
from tokpipe.settings.sizes import format_size
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.defaults import TINY_BYTES, TINY_DOCUMENTS


def score_held_out(
    held_out: pa.Table | None, tokenizer: Tokenizer, base: Tokenizer | None = None
) -> dict[str, dict[str, Any]]:
    """Return the sizes and the tokens per word of each language in a table of `lang` and `text`.

    With the `base` that the tokenizer was made from, each also has the tokens that it took before.
    """
    if held_out is None:
        return {}
    scores = {}
    for lang in sorted(held_out["lang"].unique().to_pylist()):
        texts = held_out["text"].filter(pc.equal(held_out["lang"], lang))
        scores[lang] = _score(texts, tokenizer)
        if base is not None:
            scores[lang]["tokens_before"] = len(base.encode_batch(texts).values)
    return scores


def log_held_out(scores: dict[str, dict[str, Any]]) -> None:
    """Log the tokens of all held-out text, under a base and under the tokenizer that was made from it."""
    before = sum(score["tokens_before"] for score in scores.values())
    after = sum(score["tokens"] for score in scores.values())
    log.info("Held-out text of %s", before_and_after(list(scores), before, after))


def before_and_after(langs: list[str], before: int, after: int) -> str:
    """Say how the tokens of some languages change. An empty label stands for languages that are not told apart."""
    change = f" ({after / before - 1:+.1%})" if before else ""
    return f"{some(langs) or 'all languages'}: {counted(before, 'token')} before, {after:,} after{change}"


def log_unscored(langs: Collection[str], scored: Collection[str]) -> None:
    """Say which languages have no figure, as none of their text was held out."""
    if unscored := [lang for lang in langs if lang not in scored]:
        what = f"No text of {some(unscored)}" if scored else "No text"
        log.info("%s was held out, so nothing shows how the tokenizer does on new text. See --holdout.", what)


def log_uncompared() -> None:
    """Say why a tokenizer that was made from another has no table of tokens before and after."""
    log.warning(
        "No text was held out, so nothing shows the tokens before and after on new text. By default, a language needs "
        "%s and %d documents for that. With less, give a share such as --holdout 10%%, or a larger one.",
        format_size(TINY_BYTES),
        TINY_DOCUMENTS,
        extra={"notice": True},
    )


def _score(texts: pa.ChunkedArray, tokenizer: Tokenizer) -> dict[str, Any]:
    from tokpipe.text.words import count_words  # loads ICU, which a run that holds nothing out does not need

    words = count_words(texts, "icu")
    tokens = len(tokenizer.encode_batch(texts).values)
    return {
        "documents": len(texts),
        "bytes": pc.sum(pc.binary_length(texts)).as_py(),
        "words": words,
        "tokens": tokens,
        "tokens_per_word": tokens / words if words else None,
    }
