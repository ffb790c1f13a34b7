"""The loss of an entry: how many more tokens the words would need without it.

It is summed over the entry's occurrences, each taken alone. All sums are whole numbers, so they do not depend on the
order of the words, or on how threads share them.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import Int32s, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, choose, put
from tokpipe.kernels.word_train.matches import Matches

NO_ENTRY = -1
TOKEN_COST = 1 << 14  # what an entry costs beyond this only settles ties

_NO_WAY = 1 << 60


class Entries(NamedTuple):
    """The entries of one round, by their numbers. A single character always matches, if only as its bytes."""

    stand_ins: Int32s  # the entry itself if it still matches, or else its longest prefix that does
    shorter: Int32s  # its longest proper prefix that still matches, or NO_ENTRY for a single character
    lengths: Int32s  # in characters
    costs: Int32s
    byte_counts: Int32s  # what a single character falls back on


class Tally(NamedTuple):
    """Sums by entry. Only its occurrences are not weighted by language."""

    occurrences: Int64s
    uses: Int64s
    losses: Int64s


class Ways(NamedTuple):
    """Memory for one word, by place."""

    before: Int64s  # the cost of the best way from the word's start
    after: Int64s  # and to its end
    taken: Int64s  # the entry that the way to its end starts with


@inline
def _note(tally: Tally, token: int, more_tokens: int, matches: Matches, word: int) -> None:
    """Add a token of a word, which would need so many more tokens without it."""
    count = at(matches.counts, word)
    put(tally.occurrences, token, at(tally.occurrences, token) + at(matches.occurrences, word))
    put(tally.uses, token, at(tally.uses, token) + count)
    put(tally.losses, token, at(tally.losses, token) + count * more_tokens)


@inline
def _find_ways_to_end(matches: Matches, first: int, length: int, entries: Entries, ways: Ways) -> None:
    """Fill `after` and `taken` for the word whose places start at `first`, and clear `before`."""
    put(ways.after, length, 0)
    for place in range(length - 1, -1, -1):
        best = _NO_WAY
        taken = entry = at(entries.stand_ins, at(matches.longest, first + place))
        while entry != NO_ENTRY:
            cost = at(entries.costs, entry) + at(ways.after, place + at(entries.lengths, entry))
            taken = choose(cost < best, entry, taken)
            best = min(best, cost)
            entry = at(entries.shorter, entry)
        put(ways.after, place, best)
        put(ways.taken, place, taken)
        put(ways.before, place + 1, _NO_WAY)
    put(ways.before, 0, 0)


@inline
def _step(entries: Entries, entry: int, place: int, ways: Ways) -> None:
    """Let the best way to a place go on by an entry."""
    past = place + at(entries.lengths, entry)
    put(ways.before, past, min(at(ways.before, past), at(ways.before, place) + at(entries.costs, entry)))


@kernel
def tally_best_ways(matches: Matches, entries: Entries, ways: Ways, tally: Tally) -> None:
    """Tally the entries as Unigram uses them: each word is cut in the cheapest way.

    A way that avoids a token covers that token's first character with another entry. So the best such way is known
    once all other entries that start at or before that character have been tried.
    """
    for word in range(len(matches.counts)):
        first = at(matches.bounds, word)
        length = at(matches.bounds, word + 1) - first
        _find_ways_to_end(matches, first, length, entries, ways)
        token_start = furthest = 0
        for place in range(length):
            token = at(ways.taken, place) if place == token_start else NO_ENTRY
            entry = at(entries.stand_ins, at(matches.longest, first + place))
            furthest = max(furthest, place + at(entries.lengths, entry))
            while entry != NO_ENTRY:
                if entry != token:
                    _step(entries, entry, place, ways)
                entry = at(entries.shorter, entry)
            if token == NO_ENTRY:
                continue
            token_start += at(entries.lengths, token)
            as_bytes = TOKEN_COST * at(entries.byte_counts, token)
            without = at(ways.before, place) + as_bytes + at(ways.after, token_start)
            for past in range(place + 1, furthest + 1):
                without = min(without, at(ways.before, past) + at(ways.after, past))
            more_tokens = (without - at(ways.after, 0) + TOKEN_COST // 2) // TOKEN_COST
            _note(tally, token, more_tokens, matches, word)
            _step(entries, token, place, ways)


@kernel
def tally_longest_matches(matches: Matches, entries: Entries, ways: Ways, tally: Tally) -> None:
    """Tally the entries as WordPiece uses them: the longest from the left. One that misleads has a loss below 0."""
    for word in range(len(matches.counts)):
        first = at(matches.bounds, word)
        length = at(matches.bounds, word + 1) - first
        put(ways.after, length, 0)
        for place in range(length - 1, -1, -1):
            entry = at(entries.stand_ins, at(matches.longest, first + place))
            put(ways.taken, place, entry)
            put(ways.after, place, 1 + at(ways.after, place + at(entries.lengths, entry)))
        place = 0
        while place < length:
            token = at(ways.taken, place)
            shorter = at(entries.shorter, token)
            instead = token if shorter == NO_ENTRY else shorter  # a single character is never dropped
            without = 1 + at(ways.after, place + at(entries.lengths, instead))
            _note(tally, token, without - at(ways.after, place), matches, word)
            place += at(entries.lengths, token)
