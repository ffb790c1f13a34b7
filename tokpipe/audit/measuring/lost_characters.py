"""The characters of some texts, white space aside, that fall in an unknown token or in no token.

Most texts need no close look: their ids hold no unknown token, and spell as many characters as the text has. In the
others, each token's place in the text tells what it covers. Places alone would mislead in two ways. A token may span a
character that was dropped from its middle, so a character is also lost if the tokenizer makes nothing of it alone. And
an accent that was composed with its letter is in no token's place, though only its form has changed.
"""

import functools
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.kernels.word_encode.tokens import NO_ID
from tokpipe.settings.sizes import MB
from tokpipe.text.arrays import buffers
from tokpipe.text.showing import is_mark
from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE

_LARGEST_PLACED = 8 * MB  # places take about 100 times a text's size
_WHITE_SPACE_POINTS = [ord(character) for character in WHITE_SPACE]
_UNASKED, _KEPT, _DROPPED, _MADE_BLANK = range(4)


class Losses(NamedTuple):
    """Each has an element for each text."""

    lost: Array
    characters: Array  # white space aside


class LossCounter:
    """Counts what one tokenizer loses."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._unknown_id = NO_ID if engine.vocabulary.unknown_id is None else engine.vocabulary.unknown_id
        self._fates = np.full(POINTS, _UNASKED, np.uint8)  # by code point: what becomes of the character alone
        self._entry_characters = spelled_characters(engine)

    def count(self, texts: pa.Array, encoded: EncodedTexts) -> Losses:
        """Count the losses of some texts, given their ids."""
        points, bounds = _code_points(texts)
        characters = np.diff(bounds) - _count_between(_are_blank(points), bounds)
        spelled = np.diff(np.append(0, np.cumsum(self._entry_characters[encoded.ids]))[encoded.bounds])
        unknown = _count_between(encoded.ids == self._unknown_id, encoded.bounds)
        # This stands where there are no places. It takes composed characters for lost.
        lost = np.clip(characters - spelled, np.minimum(unknown, characters), characters)
        is_small = pc.binary_length(texts).to_numpy() <= _LARGEST_PLACED
        rows = np.flatnonzero(((unknown > 0) | (spelled != characters)) & is_small)
        if not len(rows):
            return Losses(lost, characters)
        doubtful = texts.take(rows)
        try:
            placed = self._engine.place_plain_tokens(doubtful)
        except UnsupportedError:
            return Losses(lost, characters)
        lost[rows] = self._count_by_places(doubtful, placed)
        return Losses(lost, characters)

    def _count_by_places(self, texts: pa.Array, placed: PlacedTokens) -> Array:
        points, bounds = _code_points(texts)
        text_starts = np.repeat(bounds[:-1], np.diff(placed.bounds))
        starts = text_starts + placed.starts
        ends = text_starts + placed.ends
        is_unknown = placed.ids == self._unknown_id
        fates = self._fates_of(points)
        is_blank = _are_blank(points) | (fates == _MADE_BLANK)

        is_lost = _covered(starts[is_unknown], ends[is_unknown], len(points))
        is_unplaced = ~_covered(starts, ends, len(points)) & ~is_blank
        # Behind a character that the model itself drops, the places are off, as they are in Hugging Face.
        if self._engine.model_drops_characters:
            is_unplaced[:] = False
        is_dropped = (fates == _DROPPED) & ~is_blank
        is_missing = is_dropped | is_unplaced
        for place in np.flatnonzero(is_missing & _may_join(points)).tolist():
            if _is_composed(points, place) or not is_dropped[place]:
                # It shares the fate of the character that it has joined.
                is_missing[place] = place > 0 and (is_lost[place - 1] or is_missing[place - 1])
        return _count_between((is_lost | is_missing) & ~is_blank, bounds)

    def _fates_of(self, points: Array) -> Array:
        unasked = np.unique(points[self._fates[points] == _UNASKED])
        if len(unasked):
            alone = self._engine.encode(pa.array(map(chr, unasked.tolist()), pa.large_string()))
            for point, ids in zip(unasked, np.split(alone.ids, alone.bounds[1:-1]), strict=True):
                self._fates[point] = self._fate(chr(point), ids)
        fates: Array = self._fates[points]
        return fates

    def _fate(self, character: str, ids: Array) -> int:
        """Return what becomes of a character, given its ids alone. One that keeps only some bytes is dropped."""
        if self._engine.vocabulary.bytes_of(ids).decode(errors="ignore").strip(WHITE_SPACE):
            return _KEPT
        # Khmer parts its words with a zero-width space, and SentencePiece makes that a plain one.
        is_invisible = unicodedata.category(character) == "Cf"
        with_it, with_blank, with_neither = (self._engine.encode_text(f"a{c}b").tolist() for c in (character, " ", ""))
        return _MADE_BLANK if is_invisible and with_it == with_blank != with_neither else _DROPPED


def spelled_characters(engine: Engine) -> Array:
    """Return for each id the characters, white space aside, that start in it. The unknown token has none."""
    vocabulary = engine.vocabulary
    counts: Array = vocabulary.entry_places.characters.copy()
    for blank in WHITE_SPACE:
        counts -= pc.count_substring(vocabulary.entries, blank).to_numpy()
    if prefix := engine.continuation_prefix:
        counts -= len(prefix) * pc.starts_with(vocabulary.entries, prefix).to_numpy(zero_copy_only=False)
    if vocabulary.unknown_id is not None:
        counts[vocabulary.unknown_id] = 0
    return counts


def _code_points(texts: pa.Array) -> tuple[Array, Array]:
    """Return the characters of some texts as numbers, end to end, and the bounds of each text among them."""
    joined = str(buffers(texts).data.data, "utf-8")
    points = np.frombuffer(joined.encode("utf-32-le"), "<u4")
    return points, np.append(0, np.cumsum(pc.utf8_length(texts).to_numpy()))


def _are_blank(points: Array) -> Array:
    return np.isin(points, _WHITE_SPACE_POINTS, kind="table")


def _count_between(mask: Array, bounds: Array) -> Array:
    return np.diff(np.searchsorted(np.flatnonzero(mask), bounds))


def _covered(starts: Array, ends: Array, size: int) -> Array:
    """Return for each of `size` places whether one of some ranges has it."""
    depth_changes = np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1)
    is_covered: Array = np.cumsum(depth_changes[:size]) > 0
    return is_covered


def _may_join(points: Array) -> Array:
    """Return for each character whether it is one that a normalizer may compose with the one before."""
    distinct = np.flatnonzero(np.bincount(points))
    joining = np.array([point for point in distinct.tolist() if _joins(chr(point))], np.uint32)
    return np.isin(points, joining, kind="table")


@functools.cache
def _joins(character: str) -> bool:
    first = unicodedata.normalize("NFKD", character)[0]
    return is_mark(first) or unicodedata.name(first, "").startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG"))


def _is_composed(points: Array, place: int) -> bool:
    """Return whether a character forms one with those before it, so that dropping it only changes a letter's form."""
    before = "".join(map(chr, points[max(0, place - 2) : place].tolist()))
    with_it = before + chr(points[place])
    return len(unicodedata.normalize("NFC", with_it)) == len(unicodedata.normalize("NFC", before))
