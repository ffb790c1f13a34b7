"""Telling a user who gives one of tokpipe's results as a corpus what it is, and what takes it."""

from collections.abc import Iterable

from tokpipe.errors import InputError
from tokpipe.storage.files import has_format
from tokpipe.storage.locations import listed_place
from tokpipe.storage.owners import Owner

_WHAT_IT_IS = {
    Owner.DATASET: "a dataset, which holds token ids and no text. `tokpipe info` gives its counts, and `report` and "
    "`export` take it",
    Owner.EXPORT: "an export, which holds token ids and no text. A trainer reads it, and `tokpipe info`, "
    "`verify` and `trace` take it",
    Owner.TOKENIZER: "a tokenizer. Give it with -t",
    Owner.REPORT: "a report. `report --compare-to` takes it",
    Owner.INVENTORY: "what `tokpipe vocab` wrote of a vocabulary",
}


def refuse_own_output(given: str, folder: str, kinds: Iterable[Owner]) -> None:
    """Raise InputError if a folder is a finished result of one of these kinds, or a dataset's folder of shards."""
    place = listed_place(folder)
    if place.name == "shards":
        place = place.parent
    for kind in kinds:
        if has_format(place / kind.json_file, kind.format_name):
            raise InputError(f"{given} is no corpus: {place} is {_WHAT_IT_IS[kind]}. Name the text instead.")
