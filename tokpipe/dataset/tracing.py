"""What `trace` says of a document, wherever it was found."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings.exporting import Tracing
from tokpipe.storage.locations import join
from tokpipe.tokenizer import Tokenizer

MOST_MATCHES = 100
CONTEXT = 30  # tokens on each side


class Found(NamedTuple):
    about: dict[str, Any]  # with at least id, lang, source, record, offset and tokens
    ids: NDArray[Any]


def check_offset(offset: int, tokens: int, place: object) -> None:
    if offset >= tokens:
        raise UsageError(f"{place} has {tokens:,} tokens, so the offset must be below that. It counts tokens, from 0.")


def describe(
    found: Iterable[Found], tokenizer: Tokenizer, root: str, settings: Tracing, offset: int | None, place: object
) -> list[dict[str, Any]]:
    matches = []
    for about, ids in itertools.islice(found, MOST_MATCHES):
        match = about | {"path": join(root, about["source"]), "text": tokenizer.decode(ids)}
        if offset is not None:
            k = offset - about["offset"]
            around = ids[max(0, k - CONTEXT) : k], ids[k : k + 1], ids[k + 1 : k + 1 + CONTEXT]
            match |= {"token": k, "token_id": int(ids[k]), "context": list(map(tokenizer.decode, around))}
        matches.append(match)
    if not matches:
        raise UsageError(f"{place} has no document with the id {settings.id!r}. Check the id.")
    if len(matches) == MOST_MATCHES:
        log.warning("Stopped at the first %s documents with this id.", MOST_MATCHES)
    return matches
