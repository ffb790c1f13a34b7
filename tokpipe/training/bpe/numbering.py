"""How the merge loop numbers tokens: the bytes in GPT-2's order, then one token for each merge.

In a new tokenizer these numbers are the ids. In an extended one they are not, as its base has ids of its own.
"""

from collections.abc import Sequence

from tokpipe.tokenizer.models.bpe import BYTE_ORDER

Pair = tuple[int, int]  # the numbers of the left and the right token of a merge


def token_bytes(merges: Sequence[Pair]) -> list[bytes]:
    """Return the bytes of every token, by number."""
    tokens = [bytes([byte]) for byte in BYTE_ORDER]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    return tokens
