"""What comes before the split: added tokens, normalizers and the prefix space, in Hugging Face's order."""

import numpy as np

from tokpipe.kernels.bpe_encode.encode import Segments
from tokpipe.kernels.jit import Array
from tokpipe.kernels.pretokenize.added import PASSED, Trie, cut_at_tokens, make_trie
from tokpipe.tokenizer.model import Model
from tokpipe.tokenizer.normalize import Text, normalize, normalize_string, splice

_WHITE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BLANK = np.frombuffer(b" ", np.uint8)


class Segmenter:
    def __init__(self, model: Model, allow_special: bool) -> None:
        self._model = model
        self._raw, self._normalized = (self._trie(normalized, allow_special) for normalized in (False, True))
        self._stripping = {token.id: token for token in model.added if token.lstrip or token.rstrip}

    def prepare(self, data: Array, segments: Segments, firsts: Array) -> tuple[Array, Segments, Array]:
        """`firsts` has the first segment of each text, and is kept in step."""
        segments, firsts = self._cut(data, segments, firsts, self._raw)
        text = normalize(Text(data, segments.starts, segments.ends), self._model.normalizers)
        segments, firsts = self._cut(text.data, Segments(*text[1:], segments.tokens), firsts, self._normalized)
        text = Text(text.data, segments.starts, segments.ends)
        if self._model.prefix_space:
            bare = text.starts[(text.starts < text.ends) & (text.data[text.starts] != _BLANK)]
            text = splice(text, bare, bare, Text(_BLANK, 0 * bare, 0 * bare + 1)) if len(bare) else text
        return text.data, Segments(*text[1:], segments.tokens), firsts

    def _trie(self, normalized: bool, allow_special: bool) -> Trie | None:
        names = self._model.normalizers if normalized else ()
        tokens = {
            spelled: token.id if allow_special or not token.special else PASSED
            for token in reversed(self._model.added)
            if token.normalized == normalized and (spelled := normalize_string(token.text, names).encode())
        }
        return make_trie(tokens) if set(tokens.values()) - {PASSED} else None

    def _cut(self, data: Array, segments: Segments, firsts: Array, trie: Trie | None) -> tuple[Segments, Array]:
        if trie is None:
            return segments, firsts
        cut, places = cut_at_tokens(data, segments, trie)
        if self._stripping:
            # The last segment of each given one keeps that one's token, which was not matched here.
            matched = np.setdiff1d(np.flatnonzero(np.isin(cut.tokens, list(self._stripping))), places[1:] - 1)
            for k in matched.tolist():
                token = self._stripping[int(cut.tokens[k])]
                if token.lstrip:
                    cut.ends[k] = cut.starts[k] + _stripped_size(data[cut.starts[k] : cut.ends[k]], left=False)
                if token.rstrip:
                    after = data[cut.starts[k + 1] : cut.ends[k + 1]]
                    cut.starts[k + 1] = cut.ends[k + 1] - _stripped_size(after, left=True)
        return cut, places[firsts]


def _stripped_size(data: Array, left: bool) -> int:
    text = data.tobytes().decode(errors="surrogateescape")
    return len((text.lstrip(_WHITE) if left else text.rstrip(_WHITE)).encode(errors="surrogateescape"))
