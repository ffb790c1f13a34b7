"""Loading a base, and telling it from the tokenizer in the output folder."""

from tokpipe.errors import TokpipeError, machine_errors
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.detection import is_rank_file
from tokpipe.tokenizer.loading import define, read_stored
from tokpipe.tokenizer.locating import locate
from tokpipe.tokenizer.reading import read_file


def load_base(path: str, split: str | None) -> Tokenizer:
    """Load the tokenizer by whose fingerprint a recipe knows its base. Only a rank file is loaded with --split."""
    with machine_errors():
        takes_split = split is not None and is_rank_file(read_file(locate(path).file))
    return Tokenizer.load(path, split=split if takes_split else None)


def holds(folder: Location, tokenizer: Tokenizer) -> bool:
    """Return whether a folder, as a tokenizer's path, gives this very tokenizer."""
    if not folder.is_dir():
        return False
    try:
        stored = read_stored(locate(str(folder)), engine_of(tokenizer).definition.given_split)
        return define(stored).fingerprint == tokenizer.fingerprint
    except (TokpipeError, BadTokenizerError):  # it has none, or a damaged one
        return False
