"""What the Dataset that users hold asks of its source, which is a dataset's shards or a split of an export."""

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pyarrow as pa

from tokpipe.settings.exporting import Tracing

if TYPE_CHECKING:
    import polars as pl

    from tokpipe.tokenizer import Tokenizer

# The two ways to count a place. Each takes anything that says how much comes before it.
Counted = Callable[[Any], Any]
IN_DOCUMENTS: Counted = operator.attrgetter("documents_before")
IN_TOKENS: Counted = operator.attrgetter("tokens_before")


class Group(NamedTuple):
    """Documents that are read together, and how much comes before them."""

    documents_before: int
    tokens_before: int
    ids: pa.Array  # a list for each document

    def holds_document(self, index: int) -> bool:
        return 0 <= index - self.documents_before < len(self.ids)

    def holds_token(self, offset: int) -> bool:
        return 0 <= offset - self.tokens_before < len(self.ids.values)


class Source(Protocol):
    """Documents in an order."""

    documents: int
    tokens: int
    has_mask: bool

    def load_tokenizer(self) -> "Tokenizer": ...

    def groups(self) -> Iterator[pa.Array]:
        """Yield the ids of all documents, a group at a time."""

    def group_at(self, place: int, counted: Counted) -> Group:
        """Read the group that holds a document or a token."""

    def trace_offset(self, token: int) -> int:
        """Return the offset that `trace` takes for a token of the documents end to end."""

    def scan(self) -> "pl.LazyFrame": ...

    def trace(self, settings: Tracing, tokenizer: "Tokenizer") -> list[dict[str, Any]]: ...
