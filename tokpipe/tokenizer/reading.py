"""Reading one of a tokenizer's files."""

from tokpipe.errors import InputError
from tokpipe.settings.sizes import GB, format_size
from tokpipe.storage.compression import DamagedError, inflate
from tokpipe.storage.locations import Location
from tokpipe.text.decoding import file_as_utf8

LARGEST_FILE = GB


def read_file(file: Location) -> bytes:
    """Return a file's content, decompressed, and as UTF-8 if it is text."""
    chunks = []
    size = 0
    try:
        with file.open("rb") as stream:
            for data in inflate(stream.read, file.name):
                chunks.append(data)
                size += len(data)
                if size > LARGEST_FILE:
                    raise DamagedError(f"is larger than a tokenizer may be ({format_size(LARGEST_FILE)})", remedy=False)
    except DamagedError as error:
        raise InputError(f"{file} {error}") from None
    return file_as_utf8(b"".join(chunks))
