"""The page's examples: a sentence and a few words of each language, as tokens."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.audit.measuring.subjects import Subject
from tokpipe.audit.measuring.words import EXCERPT_LENGTH
from tokpipe.audit.metrics.figures import MeasuredTokenizer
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


def make_example(language: Language, tokenizers: list[MeasuredTokenizer]) -> Example:
    """Return a language's example."""
    text = _shortened(language.excerpt)
    tokenized = []
    for measured in tokenizers:
        tokenizer = measured.vocabulary.tokenizer
        words = [_tokens(word, tokenizer) for word in _costliest_words(language.word_table, measured.subject)]
        split_words = [tokens for tokens in words if len(tokens) > 1]
        tokenized.append(Tokenized(measured.subject.name, _tokens(text, tokenizer), split_words))
    return Example(text, tokenized)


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


def _tokens(text: str, tokenizer: Tokenizer) -> list[ShownToken]:
    ids = tokenizer.encode(text)
    entries = engine_of(tokenizer).vocabulary.entries.take(np.array(ids, np.int64)).to_pylist()
    return [ShownToken(visible_token(entry), number) for entry, number in zip(entries, ids, strict=True)]
