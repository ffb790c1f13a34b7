"""Whether an output that was made under the first input rules might come out otherwise under the newest."""

from collections.abc import Iterable

from tokpipe.corpus.formats.table import stated_format
from tokpipe.corpus.language_total import UNKNOWN_LANGUAGE
from tokpipe.corpus.listing import Listing, list_corpus
from tokpipe.errors import TokpipeError
from tokpipe.settings import Corpus
from tokpipe.settings.corpus import NEWEST_RULES, under_rules

_READ_ALIKE = ("jsonl", "json", "parquet", "arrow")  # but for their labels, and fields within strings


def _labels_may_differ(labels: Iterable[str]) -> bool:
    """Return whether any label is a missing one, a printed list, or the number of a class."""
    return any(label == UNKNOWN_LANGUAGE or label.startswith("[") or label.lstrip("-").isdigit() for label in labels)


def newest_rules_may_differ(corpus: Corpus, listing: Listing, labels: Iterable[str]) -> bool:
    """Judge a corpus by its listing and its labels under the first rules, without reading it."""
    names_a_nested_field = any("." in (name or "") for name in (corpus.id_field, corpus.lang_field))
    if names_a_nested_field or corpus.detect_lang or _labels_may_differ(labels):
        return True
    formats = (stated_format(source.name, corpus) for source in listing.sources)
    if not all(stated and stated.name in _READ_ALIKE for stated in formats):
        return True
    try:
        return list_corpus(under_rules(corpus, NEWEST_RULES)).sources != listing.sources
    except TokpipeError:
        return True
