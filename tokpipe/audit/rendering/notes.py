"""The notes that tell a reader how far to trust a report's figures."""

from typing import Any

from tokpipe.audit.metrics.caveats import MOST_LOST, MOST_LOST_IN_ALL, MOST_SEEN, loses_text, was_seen
from tokpipe.audit.metrics.columns import Report, Row
from tokpipe.audit.metrics.rows import LITTLE_TEXT
from tokpipe.audit.rendering.display import LOSS_MARK, SEEN_MARK
from tokpipe.log import counted, some
from tokpipe.settings.auditing import BY_LINE
from tokpipe.settings.sizes import format_size
from tokpipe.text.languages import matching

_LANGUAGES_WITHOUT_SPACES = ("zh", "yue", "ja", "th", "lo", "km", "my")


def make_notes(report: Report) -> list[str]:
    """Return the notes that apply to a report."""
    method = report["method"]
    # Those that take rows are about the text, so any one tokenizer's rows will do.
    first_tokenizer = report["totals"][0]["tokenizer"]
    rows = [row for row in report["rows"] if row["tokenizer"] == first_tokenizer]
    notes = [
        _on_lost_text(report),
        _on_unmeasured_loss(report),
        _on_training_text(report),
        _on_other_changes(report),
        _on_chosen_languages(method),
        _on_text_that_is_not_parallel(rows, method),
        _on_sampling(rows, method),
        _on_little_text(rows),
        _on_guessed_labels(rows),
        _on_unaligned_texts(rows, method),
        _on_languages_without_spaces(rows, method),
    ]
    return [note for note in notes if note]


def _on_lost_text(report: Report) -> str | None:
    if not any(map(loses_text, report["rows"])):
        return None
    return (
        f"Where over {MOST_LOST:.0%} of a language is lost (marked {LOSS_MARK}), its few tokens are no saving. "
        "It is left out of the findings, the worst language and the Gini. Against the best, each lost byte counts as "
        f"a token, and past {MOST_LOST_IN_ALL:.1%} of all text the tokenizer ranks after those that keep it."
    )


def _on_unmeasured_loss(report: Report) -> str | None:
    names = [score["tokenizer"] for score in report["scoreboard"] if score["characters_lost"] is None]
    if not names:
        return None
    return (
        f"The ids of {some(names)} cannot tell how much text they lack, so their unknown tokens stand for that. "
        "A report on the corpus itself measures it."
    )


def _on_training_text(report: Report) -> str | None:
    names = list(dict.fromkeys(row["tokenizer"] for row in report["rows"] if was_seen(row)))
    if not names:
        return None
    return (
        f"Where over {MOST_SEEN:.0%} of a text was in the training of {some(names)} (marked {SEEN_MARK}), the figures "
        "hold for this text alone. To judge or compare a tokenizer, report on text that it has not seen."
    )


def _on_other_changes(report: Report) -> str | None:
    changing = [score for score in report["scoreboard"] if score["does_not_keep"]]
    if not changing or len(report["scoreboard"]) == 1:
        return None
    sentences = [f"{score['tokenizer']} does not keep: {'; '.join(score['does_not_keep'])}." for score in changing]
    return " ".join([*sentences, "That saves tokens, but does not count as lost text."])


def _on_chosen_languages(method: dict[str, Any]) -> str | None:
    left_out = method.get("documents_left_out")
    if not left_out:
        return None
    reference = f" The reference, {method['reference']}, counts in the scoreboard too." if method["reference"] else ""
    return f"--only-lang has left out {counted(left_out, 'document')} in other languages.{reference}"


def _on_text_that_is_not_parallel(rows: list[Row], method: dict[str, Any]) -> str | None:
    if method["reference"] or len(rows) == 1:
        return None
    return (
        "The worst language and the Gini go by tokens per word, and words differ in length between languages. "
        "A language's tokens relative to another's, and the content that fits a context window, need parallel text: "
        "give such a corpus and --reference."
    )


def _on_sampling(rows: list[Row], method: dict[str, Any]) -> str | None:
    sampled = sum(row["sampled"] for row in rows)
    if not sampled:
        return None
    return (
        f"For {sampled} of {len(rows)} languages (marked ~), the metrics of words and of the round trip are "
        f"estimated from a sample of {format_size(method['word_sample'])} each, with seed {method['seed']}. "
        "Documents, bytes, characters and tokens are exact."
    )


def _on_little_text(rows: list[Row]) -> str | None:
    langs = [row["lang"] for row in rows if row["little_text"]]
    if not langs:
        return None
    return f"Too little text to rely on, under {LITTLE_TEXT:,} words (marked !): {some(langs)}."


def _on_guessed_labels(rows: list[Row]) -> str | None:
    guessed = sum(row["guessed_documents"] for row in rows)
    if not guessed:
        return None
    return (
        f"The language of {counted(guessed, 'document')} was guessed by py3langid (marked ?). "
        "It takes a language that it does not know for one that it does."
    )


def _on_unaligned_texts(rows: list[Row], method: dict[str, Any]) -> str | None:
    unaligned = [f"{row['lang']} {row['unaligned_texts']:,}" for row in rows if row.get("unaligned_texts")]
    if not unaligned:
        return None
    note = f"Premium and Gini leave out the texts that only one side has: {some(unaligned)}."
    if method["align"] == BY_LINE:
        note += " If a file has lost or gained a line, all later ones are misaligned."
    return note


def _on_languages_without_spaces(rows: list[Row], method: dict[str, Any]) -> str | None:
    langs = [row["lang"] for row in rows]
    if not any(matching(code, langs) for code in _LANGUAGES_WITHOUT_SPACES):
        return None
    if method["words"] == "icu":
        consequence = "ICU finds them by dictionary and their word metrics are approximate."
    else:
        consequence = "splitting at white space misses most of their words. Use --words icu."
    return f"Chinese, Japanese, Thai and their like have no spaces between words, so {consequence}"
