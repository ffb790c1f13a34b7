"""Warning of the text that a tokenizer has dropped."""

from tokpipe.corpus.books import Books
from tokpipe.corpus.signs import LOST_CHARACTERS
from tokpipe.dataset.manifest import Manifest
from tokpipe.log import counted, log

_LEAST_SHOWN = 0.001


def warn_of_lost_text(books: Books, manifest: Manifest, tokenizer_name: str) -> None:
    """Say how many characters have no token, if any."""
    if sign := books.signs.get(LOST_CHARACTERS):
        characters = sum(total["characters"] for total in manifest.languages().values())
        share = min(sign.times / characters, 1)  # a normalizer may have made several characters of one
        log.warning(
            "The ids lack %s, which is %s of the text: %s has no token for them, and no unknown token. "
            "Use a tokenizer that covers this text.",
            counted(sign.times, "character"),
            f"about {share:.1%}" if share >= _LEAST_SHOWN else f"under {_LEAST_SHOWN:.1%}",
            tokenizer_name,
        )
