"""The tokenizer that a dataset keeps beside its shards."""

from tokpipe.corpus.books import Books
from tokpipe.corpus.signs import ENDS_WITH, STARTS_WITH
from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.manifest import Manifest
from tokpipe.errors import InputError
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.describing import Marks


def dataset_tokenizer(folder: Location, manifest: Manifest) -> Tokenizer:
    """Load a dataset's tokenizer under the name that it was given as. Refuse one that did not make the ids."""
    tokenizer = Tokenizer.load(str(folder.absolute() / TOKENIZER))
    if tokenizer.fingerprint != manifest.tokenizer["fingerprint"]:
        raise InputError(f"{folder / TOKENIZER} is not the tokenizer that made the ids. Run the encode command again.")
    tokenizer.name = manifest.tokenizer["name"]
    return tokenizer


def added_marks(recipe: Recipe) -> Marks:
    """Return the BOS and the EOS that encoding puts around each document's text."""
    return Marks(recipe["bos_id"], recipe["eos_id"])


def marks_of(manifest: Manifest) -> Marks:
    """Return the BOS and the EOS that a dataset's documents have: from its settings, or else from their own text."""
    added = added_marks(manifest.recipe)
    if manifest.chat:
        return Marks(
            bos_id=manifest.chat["bos_id"] if added.bos_id is None else added.bos_id,
            eos_id=added.eos_id if manifest.chat["eos_id"] is None else manifest.chat["eos_id"],
        )
    if not manifest.recipe["allow_special"]:  # no text has either, and summing the books takes a pass over all blocks
        return added
    books = manifest.books()
    return Marks(
        bos_id=_in_most_texts(books, STARTS_WITH) if added.bos_id is None else added.bos_id,
        eos_id=_in_most_texts(books, ENDS_WITH) if added.eos_id is None else added.eos_id,
    )


def _in_most_texts(books: Books, kind: str) -> int | None:
    for sign in books.signs.values():
        if sign.kind.startswith(kind) and 2 * sign.times > books.written:
            return int(sign.detail)
    return None
