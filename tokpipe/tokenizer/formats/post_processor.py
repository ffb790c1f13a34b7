"""The post-processor of a tokenizer.json, which decides what transformers puts before and after a text.

It is read and replaced in place, as the whole file takes long to parse and must be had back byte for byte.
"""

import json
import re
from typing import NamedTuple

from tokpipe.tokenizer.formats.tokenizer_json import Json, as_one_step, flat_steps

_SECTION = "post_processor"
_KEY = re.compile(rb'"post_processor"\s*:\s*(?=null|\{)')  # an entry of the vocabulary would have a number there
_FIRST_READ = 1 << 16  # bytes, which hold any usual post-processor


class Token(NamedTuple):
    """A token as a tokenizer.json spells it."""

    name: str
    id: int


class Frame(NamedTuple):
    """The tokens around a text."""

    start: Token | None = None
    end: Token | None = None


class Edit(NamedTuple):
    """A range of bytes, and the text to put in its place."""

    start: int
    end: int
    text: str

    def applied_to(self, content: bytes) -> bytes:
        return content[: self.start] + self.text.encode() + content[self.end :]

    def inverse(self, content: bytes) -> "Edit":
        """Return the edit that undoes this one, once it is applied to `content`."""
        return Edit(self.start, self.start + len(self.text.encode()), content[self.start : self.end].decode())


class PostProcessor:
    """The post-processor in the content of a tokenizer.json."""

    def __init__(self, content: bytes) -> None:
        key = _KEY.search(content)
        self._has_key = key is not None
        if key:
            self._start = key.end()
            value, size = _first_value(content, self._start)
        else:
            self._start = content.index(b"{") + 1
            value, size = None, 0
        self._end = self._start + size
        self._steps = flat_steps(_SECTION, value)

    @property
    def frame(self) -> Frame:
        return frame_of(self._steps)

    def edit_for(self, frame: Frame) -> Edit:
        """Return the edit after which the file has this frame. Steps that add no tokens stay."""
        steps = [step for step in self._steps if _frame_of_step(step) == Frame()]
        # transformers makes a template of its own where there is no post-processor at all.
        if frame != Frame() or not steps:
            steps.append(_template(frame))
        text = json.dumps(as_one_step(_SECTION, steps), ensure_ascii=False, separators=(",", ":"))
        return Edit(self._start, self._end, text if self._has_key else f'"{_SECTION}":{text},')


def frame_of(steps: list[Json]) -> Frame:
    """Return the tokens that the steps of a post-processor put first and last."""
    return next((frame for frame in map(_frame_of_step, steps) if frame != Frame()), Frame())


def _frame_of_step(step: Json) -> Frame:
    if "cls" in step:  # BERT's and RoBERTa's
        return Frame(Token(*step["cls"]), Token(*step["sep"]))
    if template := step.get("single"):
        return Frame(_token_of(template[0], step), _token_of(template[-1], step))
    return Frame()


def _token_of(piece: Json, step: Json) -> Token | None:
    if "SpecialToken" not in piece:
        return None
    name = piece["SpecialToken"]["id"]
    ids = step["special_tokens"].get(name, {}).get("ids")
    return Token(name, ids[0]) if ids else None


def _template(frame: Frame) -> Json:
    def framed(sequence: str, type_id: int) -> list[Json]:
        pieces = [{"Sequence": {"id": sequence, "type_id": type_id}}]
        if frame.start:
            pieces.insert(0, {"SpecialToken": {"id": frame.start.name, "type_id": type_id}})
        if frame.end:
            pieces.append({"SpecialToken": {"id": frame.end.name, "type_id": type_id}})
        return pieces

    tokens = [token for token in frame if token]
    return {
        "type": "TemplateProcessing",
        "single": framed("A", 0),
        "pair": framed("A", 0) + framed("B", 1),
        "special_tokens": {name: {"id": name, "ids": [token_id], "tokens": [name]} for name, token_id in tokens},
    }


def _first_value(content: bytes, start: int) -> tuple[Json | None, int]:
    """Return the JSON value that starts at a place, and its size in bytes."""
    text = content[start : start + _FIRST_READ].decode(errors="ignore")  # the cut may fall within a character
    try:
        value, length = json.JSONDecoder().raw_decode(text)
    except ValueError:
        text = content[start:].decode()
        value, length = json.JSONDecoder().raw_decode(text)
    return value, len(text[:length].encode())
