"""Normalizing by SentencePiece's precompiled rules, which tokenizers and sentencepiece apply differently."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes, UInt16s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.charsmap import (
    NO_KEY,
    Charsmap,
    find_key,
    next_candidate,
    replacement_end,
    write_replacement,
)
from tokpipe.kernels.normalize.graphemes import starts_grapheme
from tokpipe.kernels.normalize.writing import Given, Written, has_room, insert, keep
from tokpipe.kernels.simd import at, four_bytes_at, put
from tokpipe.kernels.text.ascii import BLANK
from tokpipe.kernels.text.trie import NO_VALUE, ROOT, Trie, longest_match
from tokpipe.kernels.text.utf8 import character_before, read_point

_LONGEST_GRAPHEME = 5  # bytes, of one that tokenizers looks up as a whole
_SPACE_MARK = 0x8196E2  # the bytes of ▁, the first lowest
_SPACE_MARK_SIZE = 3


class Spacing(NamedTuple):
    """What sentencepiece does with blanks."""

    squeezes: bool  # drops them at both ends, and all but the first of a run
    adds_before: bool
    adds_after: bool
    mark_is_blank: bool  # ▁ at the end is dropped as a blank is
    blank: Bytes  # one, padded


@inline
def _looked_up_end(text: Array, i: int, start: int, end: int, graphemes: Array) -> int:
    """Return the end of the short grapheme that begins at `i`, or else of the character there."""
    _, character_end = read_point(text, i, end)
    past = character_end
    while past - i <= _LONGEST_GRAPHEME and not starts_grapheme(text, past, start, end, graphemes):
        _, past = read_point(text, past, end)
    if past == character_end or past - i > _LONGEST_GRAPHEME:
        return character_end
    return past if starts_grapheme(text, i, start, end, graphemes) else character_end


@inline
def _shift_sources(out: Written, first: int, written: int, source: int, dropped: int) -> None:
    """Mend the sources of what was written from `first` on, where the given character at `dropped` has gone.

    If the last character was one of several from one source, tokenizers pairs it with the dropped one.
    """
    if not len(out.sources) or written == first:
        return
    last = character_before(out.text, written, first)
    if last > first and at(out.sources, last) == source and at(out.sources, last - 1) == source:
        for i in range(last, written):
            put(out.sources, i, dropped)


@kernel
def normalize_as_tokenizers(given: Given, charsmap: Charsmap, graphemes: UInt16s, out: Written) -> bool:
    """Replace a short grapheme whole, by the shortest key that it starts with. Elsewhere, replace single characters."""
    text = given.text
    written = 0
    for stretch in range(len(given.starts)):
        start = i = at(given.starts, stretch)
        end = at(given.ends, stretch)
        first = written
        while i < end:
            candidate = next_candidate(text, i, end, charsmap, False)
            past = candidate if candidate == end else _looked_up_end(text, candidate, start, end, graphemes)
            replacement, _ = find_key(text, candidate, past, charsmap, False)
            if replacement == NO_KEY and candidate < end:
                _, past = read_point(text, candidate, end)
                candidate = past
            replacement_past = replacement if replacement == NO_KEY else replacement_end(charsmap, replacement)
            if not has_room(out, written, candidate - i + replacement_past - replacement):
                return False
            written = keep(out, written, text, i, candidate)
            if replacement_past > replacement:
                written = write_replacement(
                    out, written, charsmap, (replacement, replacement_past), text, (candidate, past)
                )
            elif replacement != NO_KEY and candidate > start:
                _shift_sources(out, first, written, character_before(text, candidate, start), candidate)
            i = past
        if len(out.sources) and written > first:  # to tokenizers, what is left still begins where the stretch did
            first_source = at(out.sources, first)
            while first < written and at(out.sources, first) == first_source:
                put(out.sources, first, start)
                first += 1
        put(out.bounds, stretch + 1, written)
    return True


@inline
def _without_last_blanks(text: Array, first: int, past: int, spacing: Spacing) -> int:
    """Return where `text[first:past]` ends without the blanks at its end."""
    while past > first:
        mark = past - _SPACE_MARK_SIZE
        if at(text, past - 1) == BLANK:
            past -= 1
        elif spacing.mark_is_blank and mark >= first and four_bytes_at(text, mark) & 0xFFFFFF == _SPACE_MARK:
            past = mark
        else:
            break
    return past


@inline
def _after_blanks(text: Array, i: int, end: int) -> int:
    """Return the first place from `i` that has no blank, or else `end`."""
    while i < end and at(text, i) == BLANK:
        i += 1
    return i


@kernel
def normalize_as_sentencepiece(given: Given, charsmap: Charsmap, symbols: Trie, spacing: Spacing, out: Written) -> bool:
    """Replace the longest key at each place, unless one of the user's symbols is there. Then see to the blanks."""
    text = given.text
    written = 0
    for stretch in range(len(given.starts)):
        start = i = at(given.starts, stretch)
        end = at(given.ends, stretch)
        first = written
        if not has_room(out, written, 1):
            return False
        if spacing.adds_before and start < end:
            written = insert(out, written, spacing.blank, 0, 1, start)
        drops_blanks = spacing.squeezes
        is_all_blanks = True
        while i < end:
            # Each turn takes a run that stays as it is, a symbol, a key or a character.
            past = (
                i if drops_blanks and at(text, i) == BLANK else next_candidate(text, i, end, charsmap, spacing.squeezes)
            )
            replacement = NO_KEY
            if past == i:
                symbol, past = longest_match(symbols, ROOT, text, i, end)
                if symbol == NO_VALUE:
                    replacement, past = find_key(text, i, end, charsmap, True)
                if past == i:
                    _, past = read_point(text, i, end)
            content = text if replacement == NO_KEY else charsmap.replacements
            new_start = i if replacement == NO_KEY else replacement
            new_end = past if replacement == NO_KEY else replacement_end(charsmap, replacement)
            is_all_blanks &= spacing.squeezes and new_end == new_start + 1 and at(content, new_start) == BLANK
            if drops_blanks:
                new_start = _after_blanks(content, new_start, new_end)
            if not has_room(out, written, new_end - new_start + 1):
                return False
            if replacement == NO_KEY:
                written = keep(out, written, text, new_start, new_end)
            else:
                written = write_replacement(out, written, charsmap, (new_start, new_end), text, (i, past))
            if new_end > new_start:
                drops_blanks = spacing.squeezes and at(content, new_end - 1) == BLANK
            i = past
        if spacing.squeezes:
            written = _without_last_blanks(out.text, first, written, spacing)
        if spacing.adds_after and not is_all_blanks:
            written = insert(out, written, spacing.blank, 0, 1, end - 1)
        if len(out.sources) and spacing.adds_before and written > first + 1:  # the blank goes with what follows it
            put(out.sources, first, at(out.sources, first + 1))
        put(out.bounds, stretch + 1, written)
    return True
