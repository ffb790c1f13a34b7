"""Text to ids, in three steps that each take a batch of what the one before has left.

1. Text is cut into snippets (pretokenize/cuts.py), and most snippets are found in the cache (cache.py).
2. The others are split, each only once in a batch: into pre-tokens, and those into fragments wherever no merge can
   join two bytes, if such places are common. Fragments are looked up in the same cache (fragments.py).
3. What has missed twice is merged (lanes.py).

The results are then written in the text's order. No token reaches across a cut of either kind, so the ids are those
that merging each pre-token would give.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes, Ids, Int64s
from tokpipe.kernels.bpe_encode.cache import look_up, remember
from tokpipe.kernels.bpe_encode.fragments import Leftover, fill_batch, list_distinct, merge_missed, write_missed
from tokpipe.kernels.bpe_encode.workspace import FRAGMENT, GAP, SNIPPET, SNIPPETS_PER_BATCH, TAIL, Tables, Workspace
from tokpipe.kernels.decorators import inline, kernel, stage
from tokpipe.kernels.pretokenize.cuts import GivenCuts, copy_cuts, find_cuts
from tokpipe.kernels.pretokenize.segments import NO_TOKEN, Segments
from tokpipe.kernels.simd import at, copy_run, put

_NOT_BEGUN = -1  # the value of `scanned` before a segment's first cut


class Progress(NamedTuple):
    """How far a batch of snippets is written to the output."""

    misses: int  # snippets that missed, and are finished
    copied: int  # ids of the snippets that were found
    segment: int
    written: int  # ids in the output; if negative, minus the size of scratch that it takes to go on


class Destination(NamedTuple):
    """Where the ids of the segments go."""

    ids: Array
    bounds: Array  # of each segment's ids
    tokens: Array  # by segment: the token that follows it


@stage
def _write_fragments(
    text: Array, count: int, finished: int, progress: Progress, output: Destination, tables: Tables, work: Workspace
) -> Progress:
    """Write a batch of fragments, which completes the snippets that missed up to `finished` and may begin the next.

    For snippets and fragments alike, the ids that were found lie end to end. So a run of them is copied up to each
    miss, and then the miss is written.
    """
    snippets = work.snippets
    lookups = work.fragments.lookups
    out = output.ids
    snippet_miss, copied, segment, written = progress
    fragment = fragment_miss = 0
    while snippet_miss < finished or fragment < count:
        snippet = at(snippets.missed, snippet_miss)

        # The snippets that were found before this one.
        written = copy_run(out, written, snippets.ids, copied, at(snippets.places, snippet))
        copied = at(snippets.places, snippet)

        original = at(work.misses.originals, snippet_miss)
        if original != snippet_miss:
            written = copy_run(out, written, out, at(snippets.id_starts, original), at(snippets.id_ends, original))
            put(snippets.id_starts, snippet_miss, 0)  # without ids, so that the cache gets only its original
            put(snippets.id_ends, snippet_miss, 0)
            snippet_miss += 1
            continue

        past_fragment = at(work.fragments.snippet_ends, snippet_miss)
        begins_here = at(lookups.starts, fragment) == at(snippets.starts, snippet)  # and not in an earlier batch
        id_start = written if begins_here else at(snippets.id_starts, snippet_miss)
        put(snippets.id_starts, snippet_miss, id_start)

        # Its own fragments.
        while at(lookups.missed, fragment_miss) < past_fragment:
            found_up_to = at(lookups.places, at(lookups.missed, fragment_miss))
            written = copy_run(out, written, lookups.ids, at(lookups.places, fragment), found_up_to)
            written = write_missed(text, fragment_miss, out, written, tables, work)
            fragment = at(lookups.missed, fragment_miss)
            fragment_miss += 1
            if written < 0:
                return Progress(snippet_miss, copied, segment, written)
        written = copy_run(out, written, lookups.ids, at(lookups.places, fragment), at(lookups.places, past_fragment))
        fragment = past_fragment

        if at(snippets.roles, snippet) == GAP:  # which always misses
            put(out, written, at(output.tokens, segment))
            written += at(output.tokens, segment) != NO_TOKEN
            segment += 1
            put(output.bounds, segment, written)
        put(snippets.id_ends, snippet_miss, written)
        snippet_miss += snippet_miss < finished
    return Progress(snippet_miss, copied, segment, written)


@inline
def _encode_snippets(
    text: Array,
    count: int,
    segment: int,
    written: int,
    output: Destination,
    tables: Tables,
    work: Workspace,
    cache: Array,
) -> tuple[int, int]:
    """Write the ids of a batch of snippets. Return the segment and the place in the output that they reach.

    If that place is negative, it is minus the size of scratch that the segment needs.
    """
    snippets = work.snippets
    fragment_lookups = work.fragments.lookups
    misses = look_up(snippets, count, text, cache)
    distinct = list_distinct(text, misses, work)
    done = 0  # of the distinct misses
    progress = Progress(misses=0, copied=0, segment=segment, written=written)
    leftover = Leftover(start=0, end=0, is_in_snippet=False)
    while progress.misses < misses:
        fragment_count, done, leftover = fill_batch(text, done, distinct, leftover, tables, work)
        finished = at(work.misses.distinct, done)
        fragment_misses = look_up(fragment_lookups, fragment_count, text, cache)
        found_ids = at(fragment_lookups.places, fragment_count)
        merge_missed(text, fragment_misses, found_ids, tables, work, cache)
        progress = _write_fragments(text, fragment_count, finished, progress, output, tables, work)
        for fragment in range(fragment_count):
            put(fragment_lookups.roles, fragment, FRAGMENT)
        if progress.written < 0:
            return progress.segment, progress.written
    remember(snippets, misses, (SNIPPET, TAIL), output.ids, cache)
    # The snippets that were found after the last miss.
    end = copy_run(output.ids, progress.written, snippets.ids, progress.copied, at(snippets.places, count))
    return progress.segment, end


@kernel
def encode_segments(
    text: Bytes,
    segments: Segments,
    given: GivenCuts,
    first: int,
    out: Ids,
    bounds: Int64s,
    tables: Tables,
    work: Workspace,
    cache: Ids,
) -> tuple[int, int]:
    """Encode from segment `first` on, so that segment `s` is `out[bounds[s]:bounds[s + 1]]`.

    `out` needs a place per byte and per segment, and OVERRUN more. Return the segment reached and, if that is not
    the end, the size of scratch that it needs. If cuts are given, the splitter must be the one that cuts nothing.
    """
    has_given = len(given.firsts) > 0
    cuts = work.snippets.starts
    roles = work.snippets.roles
    output = Destination(out, bounds, segments.tokens)
    segment = first  # that is being cut
    unwritten_segment = first
    written = at(bounds, first)
    count = 0  # of snippets in the batch
    scanned = _NOT_BEGUN  # a place in the text, or among the given cuts
    while segment < len(segments.starts):
        if scanned == _NOT_BEGUN:
            put(cuts, count, at(segments.starts, segment))
            scanned = at(given.firsts, segment) if has_given else at(segments.starts, segment) + 1
        if has_given:
            past = at(given.firsts, segment + 1)
            count, scanned = copy_cuts(given, scanned, past, cuts, count, SNIPPETS_PER_BATCH)
            is_all_cut = scanned == past
        else:
            end = at(segments.ends, segment)
            if at(cuts, count) < end:
                count, scanned = find_cuts(text, scanned, end, tables.splitter, cuts, count, SNIPPETS_PER_BATCH)
                is_tail = tables.splitter.whole_tail and at(cuts, count) == end
                put(roles, count - 1, TAIL if is_tail else SNIPPET)
            is_all_cut = at(cuts, count) == end
        if is_all_cut:
            put(roles, count, GAP)
            segment += 1
            count += 1
            scanned = _NOT_BEGUN
        if count >= SNIPPETS_PER_BATCH or segment == len(segments.starts):
            unwritten_segment, written = _encode_snippets(
                text, count, unwritten_segment, written, output, tables, work, cache
            )
            for snippet in range(count):
                put(roles, snippet, SNIPPET)
            if written < 0:
                return unwritten_segment, -written
            put(cuts, 0, at(cuts, count))
            count = 0
    return segment, 0
