"""The place of each token in the text that was given, through all that rewrites the text."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.pretokenize.segments import NO_TOKEN
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.encoded import PlacedTokens
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE
from tokpipe.tokenizer.segments import SegmentedTexts

_TRIMMED = WHITE_SPACE + "Ġ"


class TextTokens(NamedTuple):
    """The tokens of one text. Token `i` stems from `text[starts[i]:ends[i]]`."""

    ids: Array
    starts: Array
    ends: Array


def in_given_texts(segmented: SegmentedTexts, placed: PlacedTokens, origins: Array, firsts: Array) -> PlacedTokens:
    """Return a model's tokens and the added ones, in order. Segment `s` has the pre-tokens from `firsts[s]` on."""
    assert segmented.token_spans is not None
    has_token = segmented.segments.tokens != NO_TOKEN
    places = placed.bounds[firsts[1:]][has_token]
    added_starts, added_ends = segmented.token_spans[has_token].T
    segment_bounds = placed.bounds[firsts] + np.append(0, np.cumsum(has_token))
    return PlacedTokens(
        ids=np.insert(placed.ids.astype(np.int64), places, segmented.segments.tokens[has_token]),
        bounds=segment_bounds[segmented.first_segments],
        starts=np.insert(origins[placed.starts], places, added_starts),
        ends=np.insert(origins[placed.ends - 1] + 1, places, added_ends),
    )


def trimmed_spans(tokens: TextTokens, text: str, definition: Definition) -> list[tuple[int, int]]:
    """Return each token's start and end, without its blanks if the file's post-processor says so, as RoBERTa's does."""
    spans = list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True))
    if definition.trimming is None:
        return spans
    for place, (start, end) in enumerate(spans):
        name = definition.trimming.names[tokens.ids[place]]
        content = text[start:end] if name in definition.added_names else name  # an added token may take blanks along
        leading = len(content) - len(content.lstrip(_TRIMMED))
        trailing = len(content) - len(content.rstrip(_TRIMMED))
        if definition.trimming.keeps_first_blank and leading == 1 and 0 in (place, start):
            leading = 0
        new_start = min(start + leading, end)
        spans[place] = new_start, max(end - trailing, new_start) if end >= trailing else end
    return spans
