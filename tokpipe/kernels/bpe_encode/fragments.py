"""The snippets that the cache lacks: cutting them into fragments, and merging the fragments that it lacks too.

A snippet is split into pre-tokens, and a pre-token is cut between two bytes that no merge has its seam between. No
token can reach across such a cut, so each fragment has the same ids alone as in its pre-token. Fragments recur more
often than snippets do.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import WIDTH, Array
from tokpipe.kernels.bpe_encode.cache import Lookups, first_alike, remember
from tokpipe.kernels.bpe_encode.characters import row_numbers, take_whole
from tokpipe.kernels.bpe_encode.lanes import LONGEST_LANE, merge_runs, read_run
from tokpipe.kernels.bpe_encode.merges import Merges, byte_pair, copy_known_bytes, merge_bytes
from tokpipe.kernels.bpe_encode.whole_entries import whole_entry
from tokpipe.kernels.bpe_encode.workspace import (
    FRAGMENT,
    FRAGMENTS_PER_BATCH,
    GAP,
    WHOLE_ENTRY,
    Fragments,
    Tables,
    Workspace,
)
from tokpipe.kernels.count.words import NOT_FOUND
from tokpipe.kernels.decorators import inline, stage
from tokpipe.kernels.pretokenize.cuts import add_cuts
from tokpipe.kernels.pretokenize.split import Stretch, pretoken_end
from tokpipe.kernels.simd import VECTOR, at, between, bits_before, choose, copy_run, lowest_bit, put, without_lowest_bit
from tokpipe.kernels.text.ascii import BLANK, LOWER_A, LOWER_Z, UPPER_A, UPPER_Z
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, LEAD_OF_FOUR, LEAD_OF_THREE, LEAD_OF_TWO
from tokpipe.kernels.vectors import gather_in_place, put_vector, vector_at

_BETWEEN_RUNS = 0xFF  # continues no character, and threatens few


class Leftover(NamedTuple):
    """The end of a pre-token that a full batch had no room for. It may be empty."""

    start: int
    end: int
    is_in_snippet: bool  # its snippet is begun, and not finished


@inline
def _cut_pretoken(text: Array, i: int, end: int, count: int, lookups: Lookups, merges: Merges) -> tuple[int, int]:
    """Add fragments from `i` until the pre-token ends or the batch is full.

    Return the place reached, and the batch's new size. Characters stay whole: they are few enough to be in the cache.
    """
    put(lookups.starts, count, i)
    while i < end - 1 and count < FRAGMENTS_PER_BATCH:
        size = min(end - 1 - i, FRAGMENTS_PER_BATCH - count, VECTOR - 1)
        character_starts = ~between(text, i + 1, FIRST_CONTINUATION, LAST_CONTINUATION) & ~(-1 << size)
        while character_starts:
            cut = i + 1 + lowest_bit(character_starts)
            character_starts = without_lowest_bit(character_starts)
            put(lookups.ends, count, cut)
            put(lookups.starts, count + 1, cut)
            cannot_join = at(merges.joinable, byte_pair(text, cut - 1)) ^ 1
            count += cannot_join
        i += size
    if count == FRAGMENTS_PER_BATCH:
        return i, count
    put(lookups.ends, count, end)
    return end, count + 1


@inline
def _is_plain_word(text: Array, i: int, end: int) -> bool:
    """Return whether text is ASCII letters, small but for the first, after at most a blank. No pattern splits that."""
    i += at(text, i) == BLANK
    small_letters = between(text, i, LOWER_A, LOWER_Z)
    first_capital = between(text, i, UPPER_A, UPPER_Z) & 1
    return lowest_bit(~(small_letters | first_capital)) >= end - i


@stage
def list_distinct(text: Array, misses: int, work: Workspace) -> int:
    """List the snippets that missed, without the repeats. Return how many they are."""
    snippets = work.snippets
    count = 0
    for miss in range(misses):
        snippet = at(snippets.missed, miss)
        original = choose(at(snippets.roles, snippet) == GAP, miss, first_alike(snippets, miss, work.misses.seen))
        put(work.misses.originals, miss, original)
        put(work.misses.distinct, count, miss)
        count += original == miss
    put(work.misses.distinct, count, misses)
    # Tested ahead, so that a mispredicted branch in `fill_batch` need not wait for the text.
    for k in range(count):
        snippet = at(snippets.missed, at(work.misses.distinct, k))
        put(work.misses.is_plain, k, _is_plain_word(text, at(snippets.starts, snippet), at(snippets.ends, snippet)))
    return count


@stage
def fill_batch(
    text: Array, k: int, distinct: int, leftover: Leftover, tables: Tables, work: Workspace
) -> tuple[int, int, Leftover]:
    """Fill the batch of fragments from the distinct misses, going on with number `k` and with a leftover.

    Each turn takes a pre-token. It is one fragment if it is short, a plain word or a whole entry; any other is cut.
    Return the batch's size, how many of the distinct misses are finished, and the new leftover.
    """
    snippets = work.snippets
    lookups = work.fragments.lookups
    count = 0
    i, past, is_in_snippet = leftover  # `past` is the end of the pre-token that `i` is in
    while k < distinct and count < FRAGMENTS_PER_BATCH:
        miss = at(work.misses.distinct, k)
        snippet = at(snippets.missed, miss)
        fragment = count
        ends_segment = at(snippets.roles, snippet + 1) == GAP
        stretch = Stretch(at(snippets.starts, snippet), at(snippets.ends, snippet), ends_segment)
        if at(snippets.roles, snippet) != GAP:
            if not is_in_snippet:
                i = past = stretch.start
            is_entry = is_plain = False
            if i == past:
                is_plain = _is_plain_word(text, i, stretch.end) if is_in_snippet else at(work.misses.is_plain, k) != 0
                past = stretch.end if is_plain else pretoken_end(text, i, stretch, tables.splitter)
                is_entry = whole_entry(tables.whole_entries, text, i, past) != NOT_FOUND
            if is_entry or is_plain or past - i <= tables.longest_uncut:
                put(lookups.starts, fragment, i)
                put(lookups.ends, fragment, past)
                i = past
                count = fragment + 1
            else:
                i, count = _cut_pretoken(text, i, past, fragment, lookups, tables.merges)

            is_whole_snippet = (at(lookups.ends, fragment) == stretch.end) & (not is_in_snippet)
            if is_entry:
                role = WHOLE_ENTRY
            elif is_whole_snippet:  # so it needs no second line in the cache
                role = at(snippets.roles, snippet)
            else:
                role = FRAGMENT
            put(lookups.roles, fragment, role)
            is_in_snippet = i < stretch.end
        put(work.fragments.snippet_ends, miss, count)
        k += not is_in_snippet
    return count, k, Leftover(i, past, is_in_snippet)


@stage
def _write_first_tokens(end: int, fragments: Fragments, tables: Tables) -> None:
    """Write the tokens that the runs start from: whole characters where possible, and else bytes."""
    text = fragments.run_bytes
    count = 0
    for i in range(0, end, VECTOR):
        has_second = between(text, i + 1, FIRST_CONTINUATION, LAST_CONTINUATION)
        has_third = between(text, i + 2, FIRST_CONTINUATION, LAST_CONTINUATION)
        leads_two = between(text, i, LEAD_OF_TWO, LEAD_OF_THREE - 1)
        leads_three = between(text, i, LEAD_OF_THREE, LEAD_OF_FOUR - 1)
        leads = has_second & (leads_two | (leads_three & has_third))
        count = add_cuts(fragments.leads, count, i, bits_before(leads, end - i))
    for i in range(end):
        put(fragments.run_ids, i, at(tables.merges.byte_ids, at(text, i)))
    put_vector(fragments.leads, count + 1, at(fragments.leads, count))  # the last again, to fill its vector
    rows = fragments.character_rows
    for k in range(0, count, WIDTH):
        put_vector(rows, k, row_numbers(text, vector_at(fragments.leads, k + 1)))
    gather_in_place(tables.characters.rows, rows, count)
    for k in range(0, count, WIDTH):
        take_whole(text, vector_at(fragments.leads, k + 1), vector_at(rows, k), tables.characters, fragments.run_ids)


@stage
def merge_missed(text: Array, misses: int, written: int, tables: Tables, work: Workspace, cache: Array) -> None:
    """Merge the fragments that missed, add their ids to the batch's from `written` on, and store them in the cache.

    A fragment gets no ids here if it repeats an earlier one, or if no lane takes it.
    """
    fragments = work.fragments
    lookups = fragments.lookups

    count = 0
    for miss in range(misses):
        fragment = at(lookups.missed, miss)
        original = first_alike(lookups, miss, fragments.seen)
        put(fragments.originals, miss, original)
        put(lookups.id_ends, miss, 0)
        put(lookups.chosen, count, miss)
        fits_lane = at(lookups.ends, fragment) - at(lookups.starts, fragment) <= LONGEST_LANE
        count += (original == miss) & fits_lane & (at(lookups.roles, fragment) != WHOLE_ENTRY)

    run_end = 0
    for run in range(count):
        fragment = at(lookups.missed, at(lookups.chosen, run))
        start = at(lookups.starts, fragment)
        end = at(lookups.ends, fragment)
        run_start = run_end + 1
        run_end = copy_known_bytes(fragments.run_bytes, run_start, text, start, end, tables.merges)
        put(work.lanes.runs.starts, run, run_start)
        put(work.lanes.runs.sizes, run, run_end - run_start)
        put(fragments.run_bytes, run_end, _BETWEEN_RUNS)
    _write_first_tokens(run_end, fragments, tables)
    merge_runs(work.lanes, count, fragments.run_ids, tables.merges, tables.pair_table)
    for run in range(count):
        miss = at(lookups.chosen, run)
        put(lookups.id_starts, miss, written)
        written = read_run(work.lanes, run, lookups.ids, written)
        put(lookups.id_ends, miss, written)

    # Only the role FRAGMENT: a fragment that is a whole snippet is stored later, as that snippet.
    remember(lookups, misses, (FRAGMENT, FRAGMENT), lookups.ids, cache)


@inline
def write_missed(text: Array, miss: int, out: Array, written: int, tables: Tables, work: Workspace) -> int:
    """Write the ids of a fragment that missed, and return their end; or minus the size of scratch that it needs."""
    lookups = work.fragments.lookups
    original = at(work.fragments.originals, miss)
    if at(lookups.id_ends, original):  # a lane has merged it
        return copy_run(out, written, lookups.ids, at(lookups.id_starts, original), at(lookups.id_ends, original))
    fragment = at(lookups.missed, miss)
    start = at(lookups.starts, fragment)
    end = at(lookups.ends, fragment)
    if at(lookups.roles, fragment) != WHOLE_ENTRY:
        return merge_bytes(text, start, end, out, written, tables.merges, work.scratch)
    put(out, written, whole_entry(tables.whole_entries, text, start, end))
    return written + 1
