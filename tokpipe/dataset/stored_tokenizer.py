"""The tokenizer that a dataset keeps beside its shards."""

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.manifest import Manifest
from tokpipe.errors import InputError
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer


def dataset_tokenizer(folder: Location, manifest: Manifest) -> Tokenizer:
    """Load a dataset's tokenizer under the name that it was given as. Refuse one that did not make the ids."""
    tokenizer = Tokenizer.load(str(folder.absolute() / TOKENIZER))
    if tokenizer.fingerprint != manifest.tokenizer["fingerprint"]:
        raise InputError(f"{folder / TOKENIZER} is not the tokenizer that made the ids. Run the encode command again.")
    tokenizer.name = manifest.tokenizer["name"]
    return tokenizer
