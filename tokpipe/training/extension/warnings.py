"""Warning of an extension that does far less, or does more harm, than its user can have meant."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.word_encode.tokens import NO_ID
from tokpipe.log import log, some
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.vocabulary import whole_characters
from tokpipe.training.extension.byte_level import ByteExtension
from tokpipe.training.extension.extension import Extension
from tokpipe.training.words import as_strings

# Variation selectors and the keycap, which are marks too, belong to emoji.
_STARTS_WITH_MARK = r"^[^\P{M}\x{FE00}-\x{FE0F}\x{20E3}]"
_LEAST_CUT_WORDS = 0.05  # of a language's pre-tokens. Llama 3 has over half in Hindi, and o200k none
_LEAST_SHARE = 0.02  # of the training, that such languages have together
_EXAMPLES = 3


def warn_of_cut_marks(extension: Extension, words: Mapping[str, Words], shares: Mapping[str, float]) -> None:
    """Warn if the split cuts combining marks off their letters in the sample, whichever pattern it has.

    `words` and `shares` are by language. A table without a share holds all languages.
    """
    if not isinstance(extension, ByteExtension):  # no other takes --split
        return
    cut = {lang: _share_with_mark_first(table) for lang, table in words.items()}
    affected = [lang for lang in sorted(cut, key=lambda lang: -cut[lang]) if cut[lang] >= _LEAST_CUT_WORDS]
    if sum(shares.get(lang, 1) for lang in affected) < _LEAST_SHARE:
        return
    worst, *others = affected
    log.warning(
        "%s cuts combining marks, such as vowel signs, off their letters: %.0f%% of the pre-tokens of %s "
        "start with one%s. No new entry can span such a cut, so extending saves less than it could. "
        "Give --split o200k, which keeps them together%s.",
        "--split" if extension.has_other_split else f"The split of {extension.base.name}",
        100 * cut[worst],
        worst or "the sample",
        f", as do many of {some(others)}" if others else "",
        ", or --split tekken, which also keeps digits single" if _has_single_digits(extension.start) else "",
    )


def _has_single_digits(tokenizer: Tokenizer) -> bool:
    pre_tokens = engine_of(tokenizer).pre_tokens(pa.array(["12"], pa.large_string()))
    return sum(len(words.counts) for words in pre_tokens) > 1


def _share_with_mark_first(words: Words) -> float:
    texts = as_strings(words)
    has_mark_first = pc.match_substring_regex(texts, _STARTS_WITH_MARK).to_numpy(zero_copy_only=False)
    return int(words.counts[has_mark_first].sum()) / max(1, int(words.counts.sum()))


def tell_of_cut_entries(extension: Extension, untrained: Tokenizer) -> None:
    """Say how many old entries no longer encode to themselves under another split, or with the domain words."""
    if extension.has_other_split and (cut := _entries_lost(extension.base, extension.start, extension.context)):
        log.info("--split cuts %s. Text with them may take more tokens than before.", _described(cut, extension))
    if not extension.words:
        return
    cut = _entries_lost(extension.start, untrained, extension.context)
    if not cut:
        return
    if any(token.single_word for token in extension.added):
        log.info(
            "The domain words cut %s. A blank before a word is now a token of its own.", _described(cut, extension)
        )
        return
    log.warning(
        "The domain words match inside longer words too, and so cut %s. Such entries no longer encode to themselves. "
        "Give --whole-words to match whole words only.",
        _described(cut, extension),
    )


def _described(entries: list[str], extension: Extension) -> str:
    noun = "old entry" if len(entries) == 1 else "old entries"
    examples = ", ".join(map(repr, entries[:_EXAMPLES]))
    return f"{len(entries):,} {noun} of {extension.base.name}, such as {examples}"


def _entries_lost(before: Tokenizer, after: Tokenizer, context: str) -> list[str]:
    """Return the entries that one tokenizer gives for their own text, and the other does not."""
    entries = map(whole_characters, engine_of(before).vocabulary.entries.to_pylist())
    texts = {entry_id: text for entry_id, text in enumerate(entries) if text}
    ids = np.array(list(texts))
    in_context = pa.array([context + text for text in texts.values()], pa.large_string())

    def ends_in_own_id(tokenizer: Tokenizer) -> Array:
        encoded = engine_of(tokenizer).encode(in_context)
        is_own: Array = np.append(NO_ID, encoded.ids)[encoded.bounds[1:]] == ids
        return is_own

    return [texts[entry_id] for entry_id in ids[ends_in_own_id(before) & ~ends_in_own_id(after)].tolist()]
