"""Cutting passages out of documents, and decoding no more of a document's ids than its passages need."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes, Ids, Int32s, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, copy_run, put
from tokpipe.kernels.text.ascii import is_ascii_white
from tokpipe.kernels.text.utf8 import is_continuation

REACH = 200  # bytes that a passage's edge may move to find the end of a word

_CJK_STOPS = tuple(int.from_bytes(character.encode()) for character in "\u3001\u3002\uff0c")  # and commas
_STOP_SIZE = 3  # bytes
_STRIDE = 64  # ids whose sizes are summed at once


class Ranges(NamedTuple):
    """Ranges of bytes."""

    starts: Int64s
    ends: Int64s


class Windows(NamedTuple):
    """The text around some passages: from a byte before each, to REACH bytes after it.

    Byte `i` of the document that has passage `p` is `text[origins[p] + i]`. The text is padded.
    """

    text: Bytes
    origins: Int64s


class DocumentRanges(NamedTuple):
    """Each is a range of ids. Document `k` has the passages from `bounds[k]` to `bounds[k + 1]`, in order."""

    starts: Int64s
    ends: Int64s
    bounds: Int64s


class EntryTexts(NamedTuple):
    """What some numbers stand for: `n` is `sizes[n]` bytes from `text[starts[n]]`. The text is padded."""

    text: Bytes
    starts: Int64s
    sizes: Int32s


@inline
def _next_word_end(text: Array, place: int, start: int, end: int) -> int:
    """Return the first end of a word from a place on, in the document from `start` to `end`.

    If none is within reach, return the first end of a character.
    """
    if not start < place < end:
        return place
    past = min(place + REACH, end)
    for i in range(place, past):
        if is_ascii_white(at(text, i)) and not is_ascii_white(at(text, i - 1)):
            return i
        if i + _STOP_SIZE <= past and (at(text, i) << 16 | at(text, i + 1) << 8 | at(text, i + 2)) in _CJK_STOPS:
            return i
    if past == end:
        return end
    while place < past and is_continuation(at(text, place)):
        place += 1
    return place


@kernel
def cut_at_word_ends(windows: Windows, drawn: Ranges, document_sizes: Int64s, out: Bytes, offsets: Int64s) -> None:
    """Write some passages end to end, with their edges moved to the ends of words, and the end of each to `offsets`."""
    written = 0
    for passage in range(len(drawn.starts)):
        origin = at(windows.origins, passage)
        document_end = origin + at(document_sizes, passage)
        start = _next_word_end(windows.text, origin + at(drawn.starts, passage), origin, document_end)
        end = _next_word_end(windows.text, origin + at(drawn.ends, passage), origin, document_end)
        written = copy_run(out, written, windows.text, start, max(start, end))
        put(offsets, passage + 1, written)


@inline
def _skip_ids(ids: Array, sizes: Array, i: int, end: int, place: int, wanted: int) -> tuple[int, int]:
    """Go on from `ids[i]`, whose bytes start at `place`, to the id that has the wanted byte. Return both anew."""
    while i + _STRIDE <= end:
        size = 0
        for j in range(_STRIDE):
            size += at(sizes, at(ids, i + j))
        if place + size > wanted:
            break
        i += _STRIDE
        place += size
    while i < end and place + at(sizes, at(ids, i)) <= wanted:
        place += at(sizes, at(ids, i))
        i += 1
    return i, place


@kernel
def decode_windows(
    ids: Ids, entries: EntryTexts, documents: DocumentRanges, drawn: Ranges, sizes: Int64s, out: Windows
) -> bool:
    """Decode the text around some passages. Return False if a document's text is not of the size that `sizes` has.

    Beside each window, the output needs room for two entries.
    """
    written = 0
    for document in range(len(sizes)):
        i = at(documents.starts, document)
        end = at(documents.ends, document)
        place = 0
        for passage in range(at(documents.bounds, document), at(documents.bounds, document + 1)):
            i, place = _skip_ids(ids, entries.sizes, i, end, place, at(drawn.starts, passage) - 1)
            origin = written - place
            put(out.origins, passage, origin)
            j = i
            while j < end and written < origin + at(drawn.ends, passage) + REACH:
                first = at(entries.starts, at(ids, j))
                written = copy_run(out.text, written, entries.text, first, first + at(entries.sizes, at(ids, j)))
                j += 1
        i, place = _skip_ids(ids, entries.sizes, i, end, place, at(sizes, document))
        if i < end or place != at(sizes, document):
            return False
    return True
