"""Proposing more entries than there is room for, with the merge loop of BPE."""

from tokpipe.kernels.count.words import Words
from tokpipe.settings.tokenizers import BYTE_TOKENS, LARGEST_VOCABULARY
from tokpipe.tokenizer.vocabulary import whole_characters
from tokpipe.training.bpe.merges import Rules, learn_merges
from tokpipe.training.bpe.numbering import token_bytes
from tokpipe.training.fewest_tokens.counted_words import WordSample
from tokpipe.workers.limits import give_back_memory

CANDIDATES_PER_ENTRY = 2  # more would only be rarer, and fit the sample at the cost of other text
FEWEST_MERGES = 1000  # as the first ones may go to parts of characters, which are no candidates


def propose(words: Words, room: int, longest: int | None, sample: WordSample) -> dict[str, int]:
    """Return texts of up to `longest` bytes in the order in which they were merged, each with its count at the time."""
    wanted = min(max(CANDIDATES_PER_ENTRY * room, FEWEST_MERGES), LARGEST_VOCABULARY)
    rules = Rules(min_count=sample.min_count, longest=longest, whole_characters=True)
    merges = learn_merges(words, wanted, sample.threads, rules)
    give_back_memory()
    merged = token_bytes([merge.pair for merge in merges])[BYTE_TOKENS:]
    candidates: dict[str, int] = {}
    for entry, merge in zip(merged, merges, strict=True):
        if text := whole_characters(entry):
            candidates.setdefault(text, merge.occurrences)
    return candidates
