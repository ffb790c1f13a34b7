"""The likely reasons why a language is costly under a tokenizer.

A reason must tell the language from the cheap ones. So each has a strength, and is given only if that is greater than
in every language of the cheaper half.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from tokpipe.audit.metrics.columns import Row
from tokpipe.audit.metrics.languages import Language
from tokpipe.audit.metrics.vocabulary import VocabularyFacts, script_of
from tokpipe.log import counted
from tokpipe.text.showing import is_mark, visible_token
from tokpipe.tokenizer import engine_of

# Past these, something can be a cause.
_MANY_UNKNOWN_TOKENS = 0.01
_MANY_PARTIAL_TOKENS = 0.2
_MANY_WORDS_WITH_MARKS = 0.3
_MANY_WORDS_WITH_SCARCE_LETTERS = 0.2
_FEW_ENTRIES = 2000  # in a script; or a tenth of the vocabulary, if that is less
_FEW_ENTRIES_WITH_A_LETTER = 5

_LETTERS_NAMED = 3


class _Cause(NamedTuple):
    strength: float
    words: str


class _Case(NamedTuple):
    """One language under one tokenizer."""

    row: Row
    language: Language
    vocabulary: VocabularyFacts


def likely_causes(
    row: Row, cheap_rows: list[Row], languages: dict[str, Language], vocabulary: VocabularyFacts
) -> list[str]:
    """Return the reasons that hold for a row's language, and less for each of the cheap ones."""
    case = _Case(row, languages[row["lang"]], vocabulary)
    cheap_cases = [_Case(cheap, languages[cheap["lang"]], vocabulary) for cheap in cheap_rows if cheap is not row]

    def telling(find: Callable[[_Case], _Cause | None]) -> list[str]:
        cause = find(case)
        if cause is None:
            return []
        of_cheap = filter(None, map(find, cheap_cases))
        return [cause.words] if all(other.strength < cause.strength for other in of_cheap) else []

    causes = [*telling(_unknown_tokens), *telling(_partial_tokens), *telling(_marks_cut_off), *telling(_scarce_script)]
    return causes or telling(_scarce_letters)


def _unknown_tokens(case: _Case) -> _Cause | None:
    share = case.row["unknown_rate"] or 0
    return _Cause(share, f"{share:.0%} of its tokens are the unknown token") if share > _MANY_UNKNOWN_TOKENS else None


def _partial_tokens(case: _Case) -> _Cause | None:
    share = case.row["partial_tokens"] or 0
    return _Cause(share, f"{share:.0%} of its tokens are partial characters") if share > _MANY_PARTIAL_TOKENS else None


def _marks_cut_off(case: _Case) -> _Cause | None:
    if not engine_of(case.vocabulary.tokenizer).cuts_marks_off:
        return None
    share = _share_of_words_with(set(filter(is_mark, case.language.common_characters)), case.language)
    if share <= _MANY_WORDS_WITH_MARKS:
        return None
    return _Cause(share, "the split pattern cuts its vowel and tone marks from their letters")


def _scarce_script(case: _Case) -> _Cause | None:
    scripts: Counter[str | None] = Counter()
    for character, times in case.language.common_characters.items():
        scripts[script_of(character)] += times
    del scripts[None]
    if not scripts:
        return None
    script = max(scripts, key=lambda name: scripts[name])
    entries = case.vocabulary.entries_by_script[script]
    if entries >= min(_FEW_ENTRIES, case.vocabulary.size // 10):
        return None
    how_many = f"only {counted(entries, 'token')}" if entries else "no tokens"
    return _Cause(-entries, f"the vocabulary has {how_many} in {script} script")


def _scarce_letters(case: _Case) -> _Cause | None:
    letters = [character for character, _ in case.language.common_characters.most_common() if script_of(character)]
    entries_with = case.vocabulary.entries_by_character
    scarce = [letter for letter in letters if entries_with[_as_a_model_has_it(letter)] < _FEW_ENTRIES_WITH_A_LETTER]
    share = _share_of_words_with(set(scarce), case.language)
    if share <= _MANY_WORDS_WITH_SCARCE_LETTERS:
        return None
    named = " ".join(visible_token(letter.encode()) for letter in scarce[:_LETTERS_NAMED])
    return _Cause(share, f"{share:.0%} of its commonest words have a letter that hardly any token has, such as {named}")


def _as_a_model_has_it(letter: str) -> str:
    """An uncased vocabulary has no capitals, and that costs nothing."""
    return unicodedata.normalize("NFKC", letter).lower()[0]


def _share_of_words_with(characters: set[str], language: Language) -> float:
    words = language.commonest_words
    return sum(not characters.isdisjoint(word) for word in words) / max(1, len(words))
