"""The engine that runs a tokenizer's stages on tokpipe's own kernels."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.text.strings import SLICE, StringBuffers
from tokpipe.tokenizer.definition import Definition, Stages
from tokpipe.tokenizer.encoded import EncodedTexts, PlacedTokens
from tokpipe.tokenizer.engine import Engine, Matched
from tokpipe.tokenizer.models.base import SegmentEncoder
from tokpipe.tokenizer.offsets import TextTokens, in_given_texts
from tokpipe.tokenizer.segments import SegmentedTexts

if TYPE_CHECKING:
    import pyarrow as pa

_TEXT_ROOM = SLICE + (1 << 10)  # a slice of text and its padding
_ID_ROOM = 2 * SLICE
_DECOMPOSED_LETTER = "e\u0301"  # a normalizer changes it, and so loads its kernels too


class _Buffers(NamedTuple):
    """Memory that one thread uses again for each call."""

    text: NDArray[np.uint8]
    ids: NDArray[Any]


class KernelEngine(Engine):
    """Cuts texts into normalized segments, which the model's encoder splits and encodes."""

    stages: Stages

    def __init__(self, definition: Definition) -> None:
        super().__init__("tokpipe kernels", definition)
        self._per_thread = threading.local()  # kernels release the GIL, so threads do encode at the same time
        self._encoders: dict[bool, SegmentEncoder] = {}  # by `allow_special`

    def _encode(
        self,
        texts: StringBuffers,
        allow_special: bool,
        bos_id: int | None,
        eos_id: int | None,
        out: NDArray[Any] | None,
    ) -> EncodedTexts:
        encoder = self._encoder(allow_special)
        buffers = self._buffers()
        segmenter = self._segmenter(self.stages, Matched.ALL if allow_special else Matched.NONE)
        segmented = segmenter.segment(texts, bos_id, eos_id, buffers.text)
        room = buffers.ids if out is None else out
        ids, segment_bounds, lost = encoder.encode(segmented.data, segmented.segments, room)
        if out is None:
            ids = ids.copy()  # the next call overwrites the buffer
        return EncodedTexts(ids, segment_bounds[segmented.first_segments], lost)

    def _encode_with_offsets(self, text: StringBuffers, allow_special: bool) -> TextTokens:
        segmenter = self._segmenter(self.stages, Matched.ALL if allow_special else Matched.NONE)
        placed = self._place(segmenter.segment_with_origins(text), allow_special)
        return TextTokens(placed.ids, placed.starts, placed.ends)

    def place_tokens(self, texts: "pa.Array", as_text: Sequence[Sequence[int]]) -> PlacedTokens:
        from tokpipe.text.arrays import buffers

        segmented = self._segmenter(self.stages, Matched.ALL).segment_with_origins(buffers(texts), as_text)
        return self._place(segmented, allow_special=False)  # or the model might find those that are to stay text

    def place_plain_tokens(self, texts: "pa.Array") -> PlacedTokens:
        from tokpipe.text.arrays import buffers

        segmented = self._segmenter(self.stages, Matched.NONE).segment_with_origins(buffers(texts))
        return self._place(segmented, allow_special=False)

    def _place(self, segmented: SegmentedTexts, allow_special: bool) -> PlacedTokens:
        pre_tokens, firsts = self.stages.pre_tokenizer.parts(segmented.stretches)
        assert pre_tokens.origins is not None
        return in_given_texts(segmented, self._encoder(allow_special).place(pre_tokens), pre_tokens.origins, firsts)

    def decode(self, ids: NDArray[np.int64]) -> str:
        return self.stages.decoder.decode(ids, self.vocabulary)

    def load_kernels(self, *, allow_special: bool = False) -> None:
        self.encode_text(_DECOMPOSED_LETTER, allow_special=allow_special)

    def _encoder(self, allow_special: bool) -> SegmentEncoder:
        """Return the model's encoder. One such as T5's would find `</s>` by itself, and so has two."""
        if allow_special not in self._encoders:
            whole = self.stages.model
            plain = whole.without(self.definition.never_in_text) if self.definition.never_in_text else whole
            model = whole if allow_special else plain
            encoder = model.make_encoder(self.stages.pre_tokenizer, self.vocabulary.dtype)
            self._encoders |= dict.fromkeys([False, True] if plain is whole else [allow_special], encoder)
        return self._encoders[allow_special]

    def _buffers(self) -> _Buffers:
        if not hasattr(self._per_thread, "buffers"):
            text = np.zeros(_TEXT_ROOM, np.uint8)
            ids = np.empty(_ID_ROOM, self.vocabulary.dtype)
            self._per_thread.buffers = _Buffers(text, ids)
        buffers: _Buffers = self._per_thread.buffers
        return buffers
