"""A report's numbers as people read them, the same in the terminal and on the page."""

from typing import Any, NamedTuple

from tokpipe.errors import CheckError

FORMAT = "tokpipe-report"
PAGE, JSON = "report.html", "report.json"
FILES = ("report.csv", "curve.csv", "vocabulary.csv", PAGE, JSON)


class Column(NamedTuple):
    key: str
    title: str
    form: str
    is_sampled: bool = False
    meaning: str = ""

    def show(self, row: dict[str, Any]) -> str:
        if row[self.key] is None:
            return "-"
        return ("~" if self.is_sampled and row["sampled"] else "") + format(row[self.key], self.form)

    def margin(self, row: dict[str, Any]) -> str:
        """Half of its interval, if it has one."""
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        if low is None or high is None or low == high:
            return ""
        return format(round((high - low) / 2) if self.form == "," else (high - low) / 2, self.form)


TOKENS_PER_WORD = Column(
    "tokens_per_word", "Tokens per word", ".2f", True, "The tokens of the running text over its words: the cost figure."
)
PREMIUM = Column("premium", "Premium", ".2f", False, "Tokens over the reference's, on the texts that both have.")
COLUMNS = (
    Column("documents", "Documents", ","),
    Column("bytes", "Bytes", ","),
    Column("characters", "Characters", ","),
    Column("words", "Words", ",", True),
    Column("tokens", "Tokens", ","),
    TOKENS_PER_WORD,
    Column(
        "fertility", "Fertility", ".2f", True, "Mean tokens of a word alone, with the space before it if it has one."
    ),
    Column("continued_words", "Continued words", ".1%", True, "The share of those words that take two or more tokens."),
    Column("bytes_per_token", "Bytes per token", ".2f", False, "Compares tokenizers within a language, not languages."),
)
PARALLEL_COLUMNS = (
    PREMIUM,
    Column("relative_price", "Relative price", ".2f", False, "Of the same content, where the price is per token."),
    Column("relative_attention", "Relative attention", ".1f", False, "The premium squared, as attention's cost is."),
    Column("context_reference_words", "Content in context", ",", True, "As words of the reference language."),
    Column("unaligned_texts", "Unaligned texts", ","),
)
MORE_COLUMNS = (
    Column("context_words", "Words in context", ",", True, "The language's own words that fit the context window."),
    Column("characters_per_token", "Characters per token", ".2f"),
    Column("single_token_retention", "One-token words", ".1%", True, "The share of distinct words that are one token."),
    Column("partial_tokens", "Partial tokens", ".1%", False, "The share of tokens that are not whole characters."),
    Column("unknown_rate", "Unknown tokens", ".1%", False, "For the baseline of whole words, on held-out text."),
    Column("round_trip", "Round trip", ".1%", True, "The share of documents that decode to exactly their text."),
    Column("renyi_efficiency", "Rényi efficiency", ".3f", False, "Entropy at order 2.5, over log vocabulary size."),
    Column("vocabulary_use", "Vocabulary use", ".1%", False, "The share of the entries that occur."),
    Column("length_p50", "Median length", ",", False, "Tokens in a document."),
    Column("length_p90", "Length at 90%", ","),
    Column("length_p99", "Length at 99%", ","),
)


def measure_of(report: dict[str, Any]) -> Column:
    return PREMIUM if report["method"]["reference"] else TOKENS_PER_WORD


def ranked(report: dict[str, Any], tokenizer: str) -> list[dict[str, Any]]:
    """One tokenizer's rows, the costliest language first."""
    rows, key = (row for row in report["rows"] if row["tokenizer"] == tokenizer), measure_of(report).key
    return sorted(rows, key=lambda row: -(row[key] or 0))


def refuse_breaches(breaches: list[dict[str, Any]]) -> None:
    if breaches:
        raise CheckError(" ".join(breach["message"] for breach in breaches))


def full_name(row: dict[str, Any]) -> str:
    return f"{row['language']} ({row['lang']})" if row["language"] else str(row["lang"])


def marks(row: dict[str, Any]) -> str:
    return " ?" * bool(row["guessed_documents"]) + " !" * bool(row["little_text"])
