"""When a row's figures cannot be taken at face value."""

from tokpipe.audit.metrics.columns import Row

MOST_LOST = 0.02  # of a language's characters. A few odd symbols or invisible joiners stay below this
MOST_LOST_IN_ALL = 0.001  # of all bytes. One stray document under a label of its own stays below this
MOST_CHANGED = 0.01  # of the documents
MOST_SEEN = 0.05  # of a text


def share_lost(row: Row) -> float:
    """Return the share of a row's characters that is lost. If that is not known, the unknown tokens stand for it."""
    if row["round_trip"] is None:  # a baseline
        return 0.0
    lost = row.get("characters_lost")  # which a report of the first release lacks
    return float((row["unknown_rate"] or 0) if lost is None else lost)


def loses_text(row: Row) -> bool:
    """Return whether so much of a row's text is lost that its cost means nothing."""
    return share_lost(row) > MOST_LOST


def was_seen(row: Row) -> bool:
    """Return whether enough of a row's text was trained on to flatter the tokenizer."""
    return bool((row.get("seen_in_training") or 0) > MOST_SEEN)
