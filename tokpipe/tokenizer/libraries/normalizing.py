"""Normalizing the text for a library that cannot, as tiktoken."""

from collections.abc import Callable, Sequence

from tokpipe.tokenizer.libraries.base import Library


class Normalizing(Library):
    """Another library's tokenizer, which gets each text normalized."""

    def __init__(self, load_library: Callable[[], Library], normalize: Callable[[str], str]) -> None:
        self._library = load_library()
        self._normalize = normalize
        self.name = self._library.name

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        return self._library.encode(self._normalize(text), allow_special)

    def decode(self, ids: list[int]) -> str:
        return self._library.decode(ids)
