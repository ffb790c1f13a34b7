"""A report's numbers as people read them, the same in the terminal and on the page."""

from typing import NamedTuple

from tokpipe.audit.metrics.caveats import loses_text, share_lost, was_seen
from tokpipe.audit.metrics.columns import Report, Row

LOSS_MARK = "†"
SEEN_MARK = "*"
_SHARE = "share"  # as a format: see `percent`


class Column(NamedTuple):
    """How one column of a report is shown."""

    key: str
    title: str
    format_spec: str
    is_sampled: bool = False  # whether it comes from the word sample
    meaning: str = ""  # for the page's definitions

    def show(self, row: Row) -> str:
        """Return the row's value as text. One that is estimated from a sample starts with ~."""
        if row.get(self.key) is None:
            return "-"
        if self.format_spec == _SHARE:
            return percent(row[self.key])
        text = format(row[self.key], self.format_spec)
        return f"~{text}" if self.is_sampled and row["sampled"] else text

    def margin(self, row: Row) -> str:
        """Return half of the value's interval as text, or nothing if it has none."""
        low = row.get(f"{self.key}_low")
        high = row.get(f"{self.key}_high")
        if low is None or high is None or low == high:
            return ""
        half = (high - low) / 2
        is_count = self.format_spec == ","
        return format(round(half) if is_count else half, self.format_spec)


TOKENS_PER_WORD = Column(
    "tokens_per_word",
    "Tokens per word",
    ".2f",
    is_sampled=True,
    meaning="The tokens of the running text over its words: the cost figure.",
)
PREMIUM = Column("premium", "Premium", ".2f", meaning="Tokens over the reference's, on the texts that both have.")
CONTEXT_WORDS = Column(
    "context_words",
    "Words in context",
    ",",
    is_sampled=True,
    meaning="The language's own words that fit the context window.",
)
CONTEXT_CONTENT = Column(
    "context_reference_words",
    "Content in context",
    ",",
    is_sampled=True,
    meaning="What fits the context window, as the words that the reference language takes to say it.",
)

SIZE_COLUMNS = (
    Column("documents", "Documents", ","),
    Column("bytes", "Bytes", ","),
    Column("characters", "Characters", ","),
    Column("words", "Words", ",", is_sampled=True),
    Column("tokens", "Tokens", ","),
)
COST_COLUMNS = (
    TOKENS_PER_WORD,
    Column(
        "fertility",
        "Fertility",
        ".2f",
        is_sampled=True,
        meaning="Mean tokens of a word alone, with the space before it if it has one.",
    ),
    Column(
        "continued_words",
        "Continued words",
        ".1%",
        is_sampled=True,
        meaning="The share of those words that take two or more tokens.",
    ),
    Column(
        "bytes_per_token", "Bytes per token", ".2f", meaning="Compares tokenizers within a language, not languages."
    ),
    CONTEXT_WORDS,
)
PARALLEL_COLUMNS = (
    PREMIUM,
    Column("relative_price", "Relative price", ".2f", meaning="Of the same content, where the price is per token."),
    Column("relative_attention", "Relative attention", ".1f", meaning="The premium squared, as attention's cost is."),
    CONTEXT_CONTENT,
    Column("unaligned_texts", "Unaligned texts", ","),
)
TRUST_COLUMNS = (
    Column(
        "unknown_rate",
        "Unknown tokens",
        ".1%",
        meaning="The share of tokens that are the unknown token. For the baseline of whole words, on held-out text.",
    ),
    Column(
        "round_trip",
        "Round trip",
        ".1%",
        is_sampled=True,
        meaning="The share of documents that decode to exactly their text.",
    ),
    Column(
        "characters_lost",
        "Text lost",
        _SHARE,
        meaning="The share of characters, white space aside, that fall in an unknown token or in no token. "
        "A change of form or case is no loss.",
    ),
    Column(
        "seen_in_training",
        "Seen in training",
        _SHARE,
        meaning="The share of the text that the tokenizer was trained on, where its training record tells. "
        "Only the very same documents or lines are recognised.",
    ),
)
VOCABULARY_COLUMNS = (
    Column("characters_per_token", "Characters per token", ".2f"),
    Column(
        "single_token_retention",
        "One-token words",
        ".1%",
        is_sampled=True,
        meaning="The share of distinct words that are one token.",
    ),
    Column("partial_tokens", "Partial tokens", ".1%", meaning="The share of tokens that are not whole characters."),
    Column("renyi_efficiency", "Rényi efficiency", ".3f", meaning="Entropy at order 2.5, over log vocabulary size."),
    Column("vocabulary_use", "Vocabulary use", ".1%", meaning="The share of the entries that occur."),
)
LENGTH_COLUMNS = (
    Column("length_p50", "Median length", ",", meaning="Tokens in a document."),
    Column("length_p90", "Length at 90%", ","),
    Column("length_p99", "Length at 99%", ","),
)


def cost_column(report: Report) -> Column:
    """Return the column by which a report compares languages."""
    return PREMIUM if report["method"]["reference"] else TOKENS_PER_WORD


def ranked(report: Report, tokenizer: str) -> list[Row]:
    """Return one tokenizer's rows, the languages that it loses first and then the costliest."""
    rows = [row for row in report["rows"] if row["tokenizer"] == tokenizer]
    cost = cost_column(report).key
    return sorted(rows, key=lambda row: (-share_lost(row) if loses_text(row) else 0, -(row[cost] or 0)))


def totals_in_order(report: Report) -> list[Row]:
    """Return the totals of the tokenizers, the best first, and then those of any baselines."""
    places = {score["tokenizer"]: place for place, score in enumerate(report.get("scoreboard", []))}
    return sorted(report["totals"], key=lambda total: places.get(total["tokenizer"], len(places)))


def percent(share: float) -> str:
    """Return a share with as many digits as it takes to tell it from none and from all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    has_decimal = 0 < share < 0.1 or 0.99 < share < 1
    return f"{share:.1%}" if has_decimal else f"{share:.0%}"


class DatasetFigures(NamedTuple):
    """One dataset of a report on several, under one tokenizer."""

    name: str
    total: Row
    rows: list[Row]  # the costliest language first


def by_dataset(report: Report, tokenizer: str) -> list[DatasetFigures]:
    """Return one tokenizer's figures for each dataset, if the report is on several."""
    figures = []
    for name, dataset in report.get("datasets", {}).items():
        total = next(total for total in dataset["totals"] if total["tokenizer"] == tokenizer)
        figures.append(DatasetFigures(name, total, ranked(report | dataset, tokenizer)))
    return figures


def full_name(row: Row) -> str:
    """Return a row's label, with the name of its language if that is known."""
    return f"{row['language']} ({row['lang']})" if row["language"] else str(row["lang"])


def marks(row: Row) -> str:
    """Return what follows a language's name: ? if any of its labels were guessed, and ! if it has little text."""
    guessed = " ?" if row["guessed_documents"] else ""
    little_text = " !" if row["little_text"] else ""
    return guessed + little_text


def caveat_marks(row: Row) -> str:
    """Return the marks of a row whose text the tokenizer loses, or was trained on."""
    lost = f" {LOSS_MARK}" if loses_text(row) else ""
    seen = f" {SEEN_MARK}" if was_seen(row) else ""
    return lost + seen
