"""The one sentence that says which tokenizer to use."""

from collections.abc import Collection

from tokpipe.audit.metrics.caveats import MOST_CHANGED, MOST_LOST_IN_ALL, loses_text, share_lost, was_seen
from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.intervals import CONFIDENCE
from tokpipe.audit.metrics.scoreboard import Score
from tokpipe.audit.rendering.display import full_name, percent, ranked
from tokpipe.log import counted


def make_verdict(report: Report) -> str:
    """Return the verdict on a report's scoreboard."""
    best, *others = report["scoreboard"]
    name = best["tokenizer"]
    against_best = _reservations(report, best)
    if not others:
        return f"{name} needs {counted(best['tokens'], 'token')} for this text{_but('it', against_best)}."
    if best["disqualified"]:
        return (
            f"No tokenizer keeps all the text: {name} is the cheapest once that is paid for{_but('it', against_best)}."
        )
    level = [score for score in others if score["level_with_best"]]
    if level:
        clauses = [_on_tie(best, level) + _but(name, against_best)]
    elif against_best:
        clauses = [f"{name} {_lead(best, others[0])}{_but('it', against_best)}"]
    else:
        clauses = [f"Use {name}: it {_lead(best, others[0])}"]
    sound = [score["tokenizer"] for score in others if not _reservations(report, score)]
    if against_best and sound:
        clauses.append(f"the best without such a doubt is {sound[0]}")
    return "; ".join([*clauses, *_on_false_winners(report, best, others)]) + "."


def withhold_on_decoded_text(report: Report, own_names: Collection[str], has_template: bool) -> None:
    """Take back the verdict on some datasets, if the text that their ids give is unfair to other tokenizers."""
    scores = report["scoreboard"]
    own = [score for score in scores if score["tokenizer"] in own_names]
    changing = [score for score in own if score["loses_text"] or score["documents_changed"] > MOST_CHANGED]
    if len(scores) == 1 or not (changing or has_template):
        return
    if changing:
        reason = f"the text was decoded from the ids of {changing[0]['tokenizer']}, which has changed it"
    else:
        reason = "the text holds a chat template's special tokens, which other tokenizers must spell out"
    report["verdict"] = f"No verdict: {reason}, so compare the tokenizers on the plain text itself."
    for score in scores:
        score["comparable"] = False


def what_is_lost(report: Report, tokenizer: str, most_named: int) -> str:
    """Return words such as "loses 92% of Khmer (km), and text in 3 more languages"."""
    rows = list(filter(loses_text, ranked(report, tokenizer)))
    named = [
        f"{percent(share_lost(row)) if row['characters_lost'] else 'some'} of {full_name(row)}"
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


def _lead(best: Score, second: Score) -> str:
    if second["disqualified"]:
        return "is the only one that keeps the text"
    saved = 1 - best["charged_tokens"] / max(1, second["charged_tokens"])
    doubt = ", on too few texts to give an interval" if second["against_best_low"] is None else ""
    return f"needs {percent(saved)} fewer tokens than {second['tokenizer']}{doubt}"


def _on_false_winners(report: Report, best: Score, others: list[Score]) -> list[str]:
    """Return a clause on those that a look at the totals would take for the winner, if there are such."""
    false_winners = [score for score in others if score["loses_text"] and score["tokens"] < best["tokens"]]
    if len(false_winners) > 1:
        return [f"{_all_of(false_winners)} have fewer tokens, but lose text"]
    return [
        f"{score['tokenizer']} has {percent(1 - score['tokens'] / best['tokens'])} fewer tokens, "
        f"but {what_is_lost(report, score['tokenizer'], 1)}"
        for score in false_winners
    ]


def _reservations(report: Report, score: Score) -> list[str]:
    """Return what speaks against a tokenizer, each as the words that follow "it"."""
    against = []
    if score["loses_text"]:
        against.append(what_is_lost(report, score["tokenizer"], 1))
    elif (score["characters_lost"] or 0) > MOST_LOST_IN_ALL:
        against.append(f"loses {percent(score['characters_lost'])} of the text")
    if not score["loses_text"] and score["documents_changed"] > MOST_CHANGED:
        against.append(f"changes the text of {percent(score['documents_changed'])} of the documents")
    if was_seen(score):
        against.append(f"was trained on {percent(score['seen_in_training'])} of this text, so other text may cost more")
    return against


def _but(subject: str, reservations: list[str]) -> str:
    return f", but {subject} {', and '.join(reservations)}" if reservations else ""
