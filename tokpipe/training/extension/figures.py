"""Logging what an extension added, and the tokens that text takes before and after it."""

from collections.abc import Sequence

import numpy as np

from tokpipe.kernels.count.words import Words
from tokpipe.log import counted, log, some
from tokpipe.settings.sizes import MB
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.models.bpe import new_tokenizer_json
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.training.bpe.numbering import token_bytes
from tokpipe.training.extension.extension import Extension, NewEntry
from tokpipe.training.sampling.sampler import Sampler
from tokpipe.training.scoring import before_and_after
from tokpipe.training.words import as_strings

_LARGEST_SAMPLE_TO_SCORE = 100 * MB  # as all its text is held in memory
_MOST_LANGUAGES = 10  # that get a line each


def log_new_entries(extension: Extension, entries: Sequence[NewEntry]) -> None:
    merges = sum(entry.halves is not None for entry in entries)
    others = {
        "new character": len(entries) - merges,
        "added token": extension.size_without_merges - extension.start.vocab_size,
    }
    parts = [counted(merges, "new merge"), *(counted(number, noun) for noun, number in others.items() if number)]
    base = extension.base
    log.info("Extended the %s entries of %s by %s", f"{base.vocab_size:,}", base.name, ", ".join(parts))


def log_tokens(base: Tokenizer, extended: Tokenizer, sampler: Sampler, sizes: dict[str, int]) -> None:
    """Log the tokens of the sample in the languages that have no held-out text, if the sample is small.

    `sizes` are the bytes of the sample, by language.
    """
    scored = set() if sampler.held_out is None else set(sampler.held_out["lang"].unique().to_pylist())
    if scored >= sizes.keys() or sum(sizes.values()) > _LARGEST_SAMPLE_TO_SCORE:
        return
    passages = sampler.count(_without_split()).pop_words()
    largest_first = sorted(passages.keys() - scored, key=lambda lang: (-len(passages[lang].text), lang))
    log.info("Where no text was held out, on the sample itself, which saves more than new text will:")
    for lang in largest_first[:_MOST_LANGUAGES]:
        before, after = (_tokens(tokenizer, passages[lang]) for tokenizer in (base, extended))
        log.info("  %s", before_and_after([lang], before, after))
    if rest := largest_first[_MOST_LANGUAGES:]:
        log.info("  Not shown: %s", some(rest))


def _without_split() -> Tokenizer:
    """Return a tokenizer to which a whole passage is one word."""
    no_merges = np.empty((0, 3), np.int32)
    content = new_tokenizer_json(token_bytes([]), no_merges, added=[], split=splits.UNSPLIT, normalizers=[])
    return Tokenizer(Stored(content), "passages")


def _tokens(tokenizer: Tokenizer, passages: Words) -> int:
    lengths = tokenizer.encode_batch(as_strings(passages)).value_lengths().to_numpy()
    return int(lengths @ passages.counts)
