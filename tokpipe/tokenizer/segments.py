"""Cutting texts into segments, the normalized text between added tokens, which are then split and encoded apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING, padded
from tokpipe.kernels.pretokenize.added import STAYS_TEXT, ByteTrie, cut_at_tokens, make_byte_trie
from tokpipe.kernels.pretokenize.segments import NO_TOKEN, Segments
from tokpipe.text.strings import StringBuffers
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.normalize.validity import as_valid_utf8
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE
from tokpipe.tokenizer.pretokenize.steps import run_steps
from tokpipe.tokenizer.stretches import Stretches, character_numbers, gather_stretches
from tokpipe.tokenizer.word_edges import word_character_at, word_character_before

_LONGEST_CHARACTER = 4  # bytes


class SegmentedTexts(NamedTuple):
    """Several texts as segments of one padded buffer."""

    data: Array
    segments: Segments
    first_segments: Array  # by text: the number of its first segment; and last, the number of segments
    origins: Array | None = None  # as in Stretches
    token_spans: Array | None = None  # for offsets, by segment: the start and end of its token in the given text

    @property
    def stretches(self) -> Stretches:
        return Stretches(self.data, self.segments.starts, self.segments.ends, self.origins)

    def rewritten(self, text: Stretches) -> "SegmentedTexts":
        """Return the same segments with other text in them."""
        segments = Segments(text.starts, text.ends, self.segments.tokens)
        return self._replace(data=text.data, segments=segments, origins=text.origins)

    def renumbered(self, segments: Segments, new_numbers: Array) -> "SegmentedTexts":
        """Return the same text in more segments. Segment `s` has become those from `new_numbers[s]` on."""
        token_spans = None
        if self.token_spans is not None:
            token_spans = np.zeros((len(segments.starts), 2), np.int64)
            token_spans[new_numbers[1:] - 1] = self.token_spans
        return SegmentedTexts(self.data, segments, new_numbers[self.first_segments], self.origins, token_spans)


class Segmenter:
    """Does all that comes before the split, in Hugging Face's order."""

    def __init__(self, stages: Stages, matched_special: frozenset[str]) -> None:
        """The special tokens that are not among `matched_special` stay text."""
        self._stages = stages
        self._raw_tokens = _make_token_trie(stages, normalized=False, matched_special=matched_special)
        self._normalized_tokens = _make_token_trie(stages, normalized=True, matched_special=matched_special)
        self._stripping = {token.id: token for token in stages.added if token.strips}
        self._whole_word_ids = [token.id for token in stages.added if token.single_word]

    def segment(self, texts: StringBuffers, bos_id: int | None, eos_id: int | None, spare: Array) -> SegmentedTexts:
        """Segment some texts. They are copied, into `spare` if they fit, only if they lack padding."""
        data, offsets = texts
        if len(data) < offsets[-1] + PADDING:
            data = padded(data[: offsets[-1]], spare)
        return self._run_stages(_whole_texts(data, offsets, bos_id, eos_id))

    def segment_with_origins(self, texts: StringBuffers, as_text: Sequence[Sequence[int]] = ()) -> SegmentedTexts:
        """Segment some texts, and keep track of where in its own each byte and each added token comes from.

        `as_text` has for each text the characters at which no added token may start.
        """
        data, offsets = texts
        origins = character_numbers(data)
        origins -= np.repeat(np.append(origins, 0)[offsets[:-1]], np.diff(offsets))
        whole = _whole_texts(padded(data), offsets, bos_id=None, eos_id=None)
        whole = whole._replace(origins=origins, token_spans=np.zeros((len(offsets) - 1, 2), int))
        barred = [_place_key(number, place) for number, places in enumerate(as_text) for place in places]
        return self._run_stages(whole, barred)

    def without_added_tokens(self, texts: StringBuffers) -> StringBuffers:
        """Return the segments of some texts, end to end in a padded buffer."""
        whole = _whole_texts(padded(texts.data), texts.offsets, bos_id=None, eos_id=None)
        data, starts, ends, _ = self._run_stages(whole).stretches
        if len(starts) > len(whole.segments.starts):  # there may be gaps
            data = gather_stretches(data, starts, ends)
        return StringBuffers(data, np.append(0, np.cumsum(ends - starts)))

    def _run_stages(self, texts: SegmentedTexts, barred: Sequence[int] = ()) -> SegmentedTexts:
        pre_tokenizer = self._stages.pre_tokenizer
        if not pre_tokenizer.takes_surrogates:
            texts = texts.rewritten(as_valid_utf8(texts.stretches))
        needs_first_characters = bool(pre_tokenizer.early_steps) and texts.origins is None
        if needs_first_characters:
            texts = texts._replace(origins=_first_character_marks(texts.stretches))
        texts = self._cut_at_tokens(texts, self._raw_tokens, barred)
        texts = texts.rewritten(self._stages.normalizer.normalize(texts.stretches))
        texts = self._cut_at_tokens(texts, self._normalized_tokens, barred)
        if pre_tokenizer.early_steps:
            *steps, last_step = pre_tokenizer.early_steps
            text, firsts = run_steps(steps, texts.stretches)
            assert isinstance(last_step, Prefix)
            text = last_step.normalize_and_forget(text) if needs_first_characters else last_step.normalize(text)
            texts = _with_parts_as_segments(texts, text, firsts)
        return texts.rewritten(pre_tokenizer.prepare(texts.stretches))

    def _cut_at_tokens(self, texts: SegmentedTexts, trie: ByteTrie | None, barred: Sequence[int]) -> SegmentedTexts:
        if trie is None:
            return texts
        segments, new_numbers = cut_at_tokens(texts.data, texts.segments, trie)
        if self._whole_word_ids:
            segments, new_numbers = _without_parts_of_words(texts, segments, new_numbers, self._whole_word_ids)
        if barred:
            segments, new_numbers = _without_barred(texts, segments, new_numbers, barred)
        former_ends = new_numbers[1:] - 1
        if self._stripping:
            self._strip_beside_tokens(texts.data, segments, former_ends)
        texts = texts.renumbered(segments, new_numbers)
        if texts.token_spans is not None and texts.origins is not None:
            before = np.setdiff1d(np.arange(len(segments.starts)), former_ends)
            texts.token_spans[before, 0] = texts.origins[segments.ends[before]]
            texts.token_spans[before, 1] = texts.origins[segments.starts[before + 1] - 1] + 1
        return texts

    def _strip_beside_tokens(self, data: Array, segments: Segments, former_ends: Array) -> None:
        """Shorten the segments beside each newly matched token that takes white space along.

        The segments in `former_ends` are followed by a token that was there before this cut, and so is passed over.
        """
        starts, ends = segments.starts, segments.ends
        followed_by_stripping = np.flatnonzero(np.isin(segments.tokens, list(self._stripping)))
        for before in np.setdiff1d(followed_by_stripping, former_ends).tolist():
            token = self._stripping[int(segments.tokens[before])]
            if token.lstrip:
                kept = _as_text(data[starts[before] : ends[before]]).rstrip(WHITE_SPACE)
                ends[before] = starts[before] + _byte_size(kept)
            if token.rstrip:
                after = before + 1
                kept = _as_text(data[starts[after] : ends[after]]).lstrip(WHITE_SPACE)
                starts[after] = ends[after] - _byte_size(kept)


def _whole_texts(data: Array, offsets: Array, bos_id: int | None, eos_id: int | None) -> SegmentedTexts:
    """Make each text one segment, followed by the EOS. A BOS is the token after an extra, empty segment."""
    starts, ends = offsets[:-1], offsets[1:]
    tokens = np.full(len(starts), NO_TOKEN if eos_id is None else eos_id)
    text_numbers = np.arange(len(offsets))
    if bos_id is None:
        return SegmentedTexts(data, Segments(starts, ends, tokens), text_numbers)
    segments = Segments(
        starts=_interleave(starts, starts),
        ends=_interleave(starts, ends),
        tokens=_interleave(np.full_like(tokens, bos_id), tokens),
    )
    return SegmentedTexts(data, segments, 2 * text_numbers)


def _place_key(text_number: Any, character: Any) -> Any:
    return text_number << 32 | character


def _without_barred(
    texts: SegmentedTexts, cut: Segments, new_numbers: Array, barred: Sequence[int]
) -> tuple[Segments, Array]:
    """Join the segments again on both sides of each newly matched token that starts at a barred place."""
    assert texts.origins is not None
    before = np.setdiff1d(np.arange(len(cut.starts)), new_numbers[1:] - 1)
    text_numbers = np.searchsorted(new_numbers[texts.first_segments], before, "right") - 1
    undone = before[np.isin(_place_key(text_numbers, texts.origins[cut.ends[before]]), barred)]
    return _joined_again(cut, new_numbers, undone)


def _without_parts_of_words(
    texts: SegmentedTexts, cut: Segments, new_numbers: Array, whole_word_ids: Sequence[int]
) -> tuple[Segments, Array]:
    """Join the segments again on both sides of each newly matched token that must be a whole word, and is not."""
    before = np.setdiff1d(np.flatnonzero(np.isin(cut.tokens, whole_word_ids)), new_numbers[1:] - 1)
    former = np.searchsorted(new_numbers, before, "right") - 1  # the segment that each was found in
    starts = cut.ends[before]
    ends = cut.starts[before + 1]
    follows_word = (starts > texts.segments.starts[former]) & word_character_before(texts.data, starts)
    word_goes_on = (ends < texts.segments.ends[former]) & word_character_at(texts.data, ends)
    return _joined_again(cut, new_numbers, before[follows_word | word_goes_on])


def _joined_again(cut: Segments, new_numbers: Array, undone: Array) -> tuple[Segments, Array]:
    """Join each of the segments in `undone` with the next, so that the token between them is text again."""
    joined = Segments(np.delete(cut.starts, undone + 1), np.delete(cut.ends, undone), np.delete(cut.tokens, undone))
    return joined, new_numbers - np.searchsorted(undone, new_numbers)


def _first_character_marks(texts: Stretches) -> Array:
    """Return origins that tell no more than which character is the first of its text. They take less memory."""
    origins = np.ones(len(texts.data), np.uint8)
    origins[texts.starts] = 0
    for place in range(1, _LONGEST_CHARACTER):
        places = texts.starts + place
        continues_first = (texts.data[places] & 0xC0 == 0x80) & (origins[places - 1] == 0)
        origins[places[continues_first]] = 0
    return origins


def _with_parts_as_segments(texts: SegmentedTexts, parts: Stretches, firsts: Array) -> SegmentedTexts:
    """Make each part a segment. After the parts of a former segment comes an empty one, with the token."""
    places = np.append(0, parts.ends)[firsts[1:]]
    segments = Segments(
        starts=np.insert(parts.starts, firsts[1:], places),
        ends=np.insert(parts.ends, firsts[1:], places),
        tokens=np.insert(np.full(len(parts.starts), NO_TOKEN), firsts[1:], texts.segments.tokens),
    )
    return texts._replace(data=parts.data, origins=parts.origins).renumbered(segments, firsts + np.arange(len(firsts)))


def _interleave(first: Array, second: Array) -> Array:
    return np.stack([first, second], axis=1).ravel()


def _make_token_trie(stages: Stages, normalized: bool, matched_special: frozenset[str]) -> ByteTrie | None:
    """Return a trie of the added tokens that are matched after normalizing, or before. None if none gives an id."""
    ids: dict[bytes, int] = {}
    for token in reversed(stages.added):  # of two that are normalized to the same text, the first wins
        if token.normalized != normalized:
            continue
        text = stages.normalizer.normalize_string(token.text) if normalized else token.text
        if text:
            ids[text.encode()] = STAYS_TEXT if token.special and token.text not in matched_special else token.id
    if all(token_id == STAYS_TEXT for token_id in ids.values()):
        return None
    return make_byte_trie(ids)


def _as_text(data: Array) -> str:
    return data.tobytes().decode(errors="surrogateescape")


def _byte_size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
