"""From learned merges to a tokenizer.json."""

from collections.abc import Sequence

import numpy as np

from tokpipe.tokenizer import splits
from tokpipe.tokenizer.alphabet import BYTE_ORDER
from tokpipe.tokenizer.formats.hugging_face_writer import write
from tokpipe.tokenizer.model import AddedToken, Model, Spellings


def write_learned(merges: Sequence[tuple[int, int]], split: str, special: Sequence[str]) -> bytes:
    """Ids are the bytes in GPT-2's order, then the merges, then the special tokens."""
    tokens = [bytes([byte]) for byte in BYTE_ORDER]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    rows = np.array([(*pair, k) for k, pair in enumerate(merges, 256)], np.int32).reshape(-1, 3)
    added = tuple(AddedToken(text, number) for number, text in enumerate(special, len(tokens)))
    spellings = Spellings.of([*tokens, *map(str.encode, special)])
    model = Model(
        splits.choose(split, "tokenizers"), spellings, np.arange(len(tokens)), np.argsort(list(BYTE_ORDER)), rows, added
    )
    return write(model, rows)
