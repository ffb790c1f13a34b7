"""The one sentence that says which tokenizer to use."""

from tokpipe.audit.metrics.caveats import loses_text, share_lost, was_seen
from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.intervals import CONFIDENCE
from tokpipe.audit.metrics.scoreboard import Score
from tokpipe.audit.rendering.display import full_name, percent, ranked
from tokpipe.log import counted


def make_verdict(report: Report) -> str:
    """Return the verdict on a report's scoreboard."""
    best, *others = report["scoreboard"]
    if not others:
        total = next(total for total in report["totals"] if total["tokenizer"] == best["tokenizer"])
        sentence = f"{best['tokenizer']} needs {counted(total['tokens'], 'token')} for this text"
        return f"{sentence}{_reservations(report, best, 'it')}."
    level = [score for score in others if score["level_with_best"]]
    clauses = [_on_tie(best, level) if level else _on_lead(best, others)]
    clauses[0] += _reservations(report, best, best["tokenizer"] if level else "it")
    unseen = [score for score in others if not was_seen(score) and not score["loses_text"]]
    if was_seen(best) and unseen:
        clauses.append(f"of the others, take {unseen[0]['tokenizer']}")
    # Whoever looks at the totals would take one of these for the winner.
    seem_better = [score for score in others if score["loses_text"] and score["tokens"] < best["tokens"]]
    if len(seem_better) == 1:
        name = seem_better[0]["tokenizer"]
        clauses.append(f"{name} has fewer tokens, but {what_is_lost(report, name, 1)}")
    elif seem_better:
        clauses.append(f"{_all_of(seem_better)} have fewer tokens, but lose text")
    return "; ".join(clauses) + "."


def what_is_lost(report: Report, tokenizer: str, most_named: int) -> str:
    """Return words such as "loses 92% of Khmer (km), and text in 3 more languages"."""
    rows = list(filter(loses_text, ranked(report, tokenizer)))
    named = [
        f"{percent(share_lost(row))} of {full_name(row)}" if row["characters_lost"] else f"text of {full_name(row)}"
        for row in rows[:most_named]
    ]
    more = f", and text in {counted(len(rows) - len(named), 'more language')}" if rows[most_named:] else ""
    return f"loses {', '.join(named)}{more}"


def _all_of(scores: list[Score]) -> str:
    *names, last = (score["tokenizer"] for score in scores)
    return f"{', '.join(names)} and {last}"


def _on_tie(best: Score, level: list[Score]) -> str:
    names = _all_of([best, *level])
    difference = level[-1]["against_best"] - 1
    if not difference:
        return f"{names} are level, with the same number of tokens"
    return f"{names} are level: the difference of {percent(difference)} is within the {CONFIDENCE:.0%} interval"


def _on_lead(best: Score, others: list[Score]) -> str:
    name = best["tokenizer"]
    second = others[0]
    if second["loses_text"] and not best["loses_text"]:
        lead = "is the only one that keeps the text"
    else:
        lead = f"needs {percent(1 - best['charged_tokens'] / second['charged_tokens'])} fewer tokens"
        lead += f" than {second['tokenizer']}"
        if best["loses_text"]:
            lead += " once lost text is paid for"
        if second["against_best_low"] is None:
            lead += ", on too few texts to give an interval"
    is_in_doubt = best["loses_text"] or was_seen(best)
    return f"{name} {lead}" if is_in_doubt else f"Use {name}: it {lead}"


def _reservations(report: Report, score: Score, subject: str) -> str:
    """Return the clause on what speaks against a tokenizer, or nothing."""
    against = []
    if score["loses_text"]:
        against.append(what_is_lost(report, score["tokenizer"], 1))
    elif score["does_not_keep"]:
        against.append(f"does not keep {score['does_not_keep'][0]}")
    if was_seen(score):
        against.append(f"was trained on {percent(score['seen_in_training'])} of this text, so other text may cost more")
    return f", but {subject} {', and '.join(against)}" if against else ""
