"""Loading the tokenizer that --extend names."""

from tokpipe.errors import machine_errors
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.detection import is_rank_file
from tokpipe.tokenizer.locating import locate
from tokpipe.tokenizer.reading import read_file


def load_base(path: str, split: str | None) -> Tokenizer:
    """Load the tokenizer by whose fingerprint a recipe knows its base. Only a rank file is loaded with --split."""
    with machine_errors():
        takes_split = split is not None and is_rank_file(read_file(locate(path).file))
    return Tokenizer.load(path, split=split if takes_split else None)
