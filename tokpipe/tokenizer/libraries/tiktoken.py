"""Running a rank file on tiktoken."""

from collections.abc import Sequence

from tokpipe.extras import require
from tokpipe.tokenizer.errors import RefusedByTiktokenError
from tokpipe.tokenizer.libraries.base import Library, loading_with


class Tiktoken(Library):
    """Ranks with a split pattern that the kernels lack."""

    def __init__(self, pattern: str, ranks: dict[bytes, int], special: dict[str, int]) -> None:
        module = require("tiktoken", "tiktoken", "A rank file with a pattern of its own")
        self.name = f"tiktoken {module.__version__}"
        with loading_with(self.name, RefusedByTiktokenError):
            self._encoding = module.Encoding("ranks", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)

    def encode(self, text: str, allow_special: bool) -> Sequence[int]:
        allowed = "all" if allow_special else set()
        return list(self._encoding.encode(text, allowed_special=allowed, disallowed_special=()))

    def decode(self, ids: list[int]) -> str:
        return str(self._encoding.decode(ids))
