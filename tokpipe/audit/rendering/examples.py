"""The page's examples: a sentence and a few words of each language, as tokens."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.words import EXCERPT_LENGTH
from tokpipe.audit.metrics.languages import Language
from tokpipe.text.showing import visible_token
from tokpipe.tokenizer import Tokenizer, engine_of

_WORDS_SHOWN = 4
_LONGEST_WORD = 100  # bytes; anything longer is seldom a word
_RECURRING_BONUS = 1000  # more than any such word's tokens, so that a word that recurs beats all that do not


class ShownToken(NamedTuple):
    text: str
    id: int


class Tokenized(NamedTuple):
    """An example under one tokenizer."""

    tokenizer: str
    sentence: list[ShownToken]
    words: list[list[ShownToken]]  # those that fall into the most tokens


class Example(NamedTuple):
    """A sentence in one language, and what each tokenizer makes of it and of the language's words."""

    text: str
    tokenized: list[Tokenized]


def make_examples(languages: dict[str, Language], subjects: list[Subject]) -> dict[str, Example]:
    """Return each language's example, under each of some tokenizers."""
    examples = {lang: Example(_shortened(language.excerpt), []) for lang, language in languages.items()}
    for subject in subjects:
        assert subject.tokenizer
        shown = functools.cache(functools.partial(_shown_token, subject.tokenizer))
        sentences = subject.tokenizer.encode_batch([example.text for example in examples.values()]).to_pylist()
        words = [_costliest_words(language.word_table, subject) for language in languages.values()]
        word_ids = iter(subject.word_ids(pa.array(itertools.chain.from_iterable(words), pa.large_string())))
        for example, sentence, own_words in zip(examples.values(), sentences, words, strict=True):
            own_ids = itertools.islice(word_ids, len(own_words))
            split_words = [list(map(shown, ids.tolist())) for ids in own_ids if len(ids) > 1]
            example.tokenized.append(Tokenized(subject.name, list(map(shown, sentence)), split_words))
    return examples


def _shortened(excerpt: str) -> str:
    """Return an excerpt within its length, cut at a space if there is one in its second half."""
    if len(excerpt) <= EXCERPT_LENGTH:
        return excerpt
    last_space = excerpt.rfind(" ")
    end = last_space if last_space > EXCERPT_LENGTH // 2 else EXCERPT_LENGTH
    return excerpt[:end]


def _costliest_words(word_table: pa.Table, subject: Subject) -> list[str]:
    """Return the words that fall into the most tokens. Those that recur are preferred."""
    if not len(word_table):
        return []
    recurs = word_table["count"].to_numpy() > 1
    is_too_long = pc.binary_length(word_table["word"]).to_numpy() > _LONGEST_WORD
    scores = word_table[subject.column].to_numpy() + _RECURRING_BONUS * recurs
    scores[is_too_long] = 0
    # Only the best and their equals are sorted as text, which is slow.
    least_score = max(1, np.sort(scores)[-_WORDS_SHOWN:].min())
    candidates = word_table.append_column("score", [scores]).filter(scores >= least_score)
    best_first = candidates.sort_by([("score", "descending"), ("word", "ascending")])
    return list(best_first["word"][:_WORDS_SHOWN].to_pylist())


def _shown_token(tokenizer: Tokenizer, token_id: int) -> ShownToken:
    return ShownToken(visible_token(engine_of(tokenizer).vocabulary.entry_bytes.entry(token_id)), token_id)
