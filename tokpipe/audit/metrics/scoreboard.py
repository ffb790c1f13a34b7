"""The tokenizers in order, the best first.

Fewer tokens are better, but dropping text must not be a way to get there. So each lost byte is charged as one token,
which is what a byte-level tokenizer would pay at worst. And a tokenizer that loses much of a language comes after all
that do not, unless there is next to no text in that language.
"""

from typing import Any

from tokpipe.audit.measuring.moments import tokens_of
from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.metrics.caveats import MOST_CHANGED, MOST_LOST_IN_ALL, loses_text, share_lost
from tokpipe.audit.metrics.columns import Row
from tokpipe.audit.metrics.figures import Figures
from tokpipe.audit.metrics.intervals import Estimate, divide, estimate_ratio
from tokpipe.audit.metrics.parallel import gini
from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.changes import differences_lost

Score = dict[str, Any]  # one tokenizer's, as report.json lists it


def make_scoreboard(figures: Figures, cost: str, moments: Array | None) -> list[Score]:
    """Return each tokenizer's score. Languages are compared by the column `cost`; see `moments_of_tokens`."""
    scores = {measured.subject.number: _score(measured.subject, figures, cost) for measured in figures.tokenizers}
    in_order = sorted(scores, key=lambda number: (scores[number]["disqualified"], scores[number]["charged_tokens"]))
    best = in_order[0]
    scores[best] |= Estimate(1.0, 1.0, 1.0).columns("against_best") | {"level_with_best": True}
    for number in in_order[1:]:
        interval = Estimate() if moments is None else estimate_ratio(moments, tokens_of(number), tokens_of(best))
        scores[number] |= _against_best(scores[number], scores[best], interval)
    return [scores[number] for number in in_order]


def comparable_rows(rows: list[Row], cost: str) -> list[Row]:
    """Return those of a tokenizer's rows whose languages can be compared, the costliest first."""
    usable = [row for row in rows if row[cost] and row["tokens_per_word"] and not loses_text(row)]
    usable.sort(key=lambda row: -row[cost])
    if cost == "premium":  # translations of one text can be compared, however short
        return usable
    return [row for row in usable if not row["little_text"]] or usable


def _score(subject: Subject, figures: Figures, cost: str) -> Score:
    assert subject.tokenizer
    rows = [row for row in figures.rows if row["tokenizer"] == subject.name]
    total = figures.totals[subject.number]
    compared = comparable_rows(rows, cost)
    lossy = sorted(filter(loses_text, rows), key=share_lost, reverse=True)
    engine = engine_of(subject.tokenizer)
    differences = differences_lost(engine)
    only_composes = engine.keeps_every_character and not differences  # as NFC does
    changed = 0 if only_composes else 1 - (total["round_trip"] or 0)
    return {
        "tokenizer": subject.name,
        "tokens": total["tokens"],
        "charged_tokens": total["tokens"] + sum(round(share_lost(row) * row["bytes"]) for row in rows),
        **Estimate().columns("against_best"),
        "level_with_best": False,
        "comparable": True,
        "compared_by": cost,
        "worst_language": compared[0]["lang"] if compared else None,
        "worst_cost": compared[0][cost] if compared else None,
        "gini": _gini(total, compared, cost),
        "characters_lost": total["characters_lost"],
        "loses_text": [row["lang"] for row in lossy],
        "disqualified": sum(share_lost(row) * row["bytes"] for row in lossy) > MOST_LOST_IN_ALL * total["bytes"],
        "documents_changed": changed,
        "does_not_keep": differences if changed > MOST_CHANGED else [],
        "seen_in_training": total["seen_in_training"],
        "vocab_size": subject.tokenizer.vocab_size,
    }


def _gini(total: Row, compared: list[Row], cost: str) -> float | None:
    if len(compared) < 2:
        return None
    return total["gini"] if cost == "premium" else gini([row[cost] for row in compared])


def _against_best(score: Score, best: Score, of_tokens: Estimate) -> Score:
    """Return the ratio of the charged tokens, with the interval of the plain ones moved there."""
    ratio = divide(score["charged_tokens"], best["charged_tokens"])
    if ratio is None or not of_tokens.value or of_tokens.low is None or of_tokens.high is None:
        estimate = Estimate(ratio)
        could_be_equal = ratio == 1
    else:
        scale = ratio / of_tokens.value
        estimate = Estimate(ratio, of_tokens.low * scale, of_tokens.high * scale)
        could_be_equal = of_tokens.low * scale <= 1
    is_as_whole = score["disqualified"] == best["disqualified"]
    return estimate.columns("against_best") | {"level_with_best": could_be_equal and is_as_whole}
