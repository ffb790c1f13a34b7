"""How the merge loop numbers tokens: the bytes in GPT-2's order, then one token for each merge.

In a new tokenizer these numbers are the ids. In an extended one they are not, as its base has ids of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tokpipe.tokenizer.models.bpe import BYTE_ORDER

Pair = tuple[int, int]  # the numbers of the left and the right token of a merge


def token_bytes(merges: Sequence[Pair]) -> list[bytes]:
    """Return the bytes of every token, by number."""
    tokens = [bytes([byte]) for byte in BYTE_ORDER]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    return tokens


def renumbered_merges(rows: Iterable[Sequence[int]], numbers: Mapping[int, int], first_number: int) -> list[Pair]:
    """Return a base's merges, given as its ids of both halves and the result, in the merge loop's numbers.

    `numbers` has those of the ids that need no merge. A merge that ranks before its own halves comes just after them.
    """
    known = dict(numbers)
    merges: list[Pair] = []
    waiting_for: defaultdict[int, list[Sequence[int]]] = defaultdict(list)  # by the id of a half without a number
    for row in rows:
        to_try = [row]
        while to_try:
            merge = to_try.pop()
            left, right, result = merge
            if left not in known:
                waiting_for[left].append(merge)
            elif right not in known:
                waiting_for[right].append(merge)
            else:
                known[result] = first_number + len(merges)
                merges.append((known[left], known[right]))
                to_try.extend(reversed(waiting_for.pop(result, [])))
    return merges
