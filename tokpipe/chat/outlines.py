"""The fast path for conversations of nothing but roles and text.

A template writes nearly all of those that have the same roles in the same way. So it is run once for those roles, on
stand-ins, and watched (watching.py). Its text is then an outline, into which any texts that meet the conditions of the
watch can be put. That gives what the template would.
"""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tokpipe.chat.limits import LARGEST_TEXT
from tokpipe.chat.messages import Conversation
from tokpipe.chat.rendering import Renderer
from tokpipe.chat.trial import trial_text
from tokpipe.chat.watching import LEADING, STAND_IN, TRAILING, Conditions, WatchingSandbox, number_of, stand_in
from tokpipe.corpus.chunks import BadRecordError, Example

MOST_MESSAGES = 256
_ESCAPED_BY_SOME = "&'é"
_MOST_OUTLINES = 1024
_MOST_COPIES = 4  # of one message, so that no outline can pass the limit on a template's output
# By whether the template keeps the white space before a text, and after it.
_TRIMS: dict[tuple[bool, bool], Callable[[str], str]] = {
    (True, True): str,
    (True, False): str.rstrip,
    (False, True): str.lstrip,
    (False, False): str.strip,
}

Roles = tuple[str, ...]


class _Gap(NamedTuple):
    place: int  # among an outline's stretches
    message: int
    trim: Callable[[str], str]


class _Outline(NamedTuple):
    stretches: list[str]  # the template's own text, and an empty one for each gap
    gaps: list[_Gap]
    trained: list[tuple[int, int]]  # each span, as the number of stretches before its start and before its end
    prose: int  # the number of the message that an example's language is guessed from
    conditions: Conditions

    def takes(self, contents: list[str], all_contents: str) -> bool:
        conditions = self.conditions
        for sought in conditions.absent:
            if sought in all_contents:
                return False
        for content in contents:
            if not content or content.isspace():
                return False
            if (conditions.bare_starts and content[0].isspace()) or (conditions.bare_ends and content[-1].isspace()):
                return False
        return len(all_contents) < LARGEST_TEXT // (2 * _MOST_COPIES)

    def filled(self, contents: list[str]) -> Example:
        stretches = self.stretches.copy()
        for place, message, trim in self.gaps:
            stretches[place] = trim(contents[message])
        places = [0, *itertools.accumulate(map(len, stretches))]
        trained = [(places[start], places[end]) for start, end in self.trained]
        return Example("".join(stretches), trained, [], [], contents[self.prose])


class Outlines:
    """Those of one template. `write` is the plain way to an example, and `absent` what a text must lack in any case."""

    def __init__(self, renderer: Renderer, write: Callable[[Conversation], Example], absent: Iterable[str]) -> None:
        self._renderer = renderer
        self._write = write
        self._absent = set(absent)
        self._outline_of = functools.lru_cache(_MOST_OUTLINES)(self._make_outline)

    def example_of(self, roles: Roles, contents: list[str], all_contents: str) -> Example | None:
        """Return the example of a conversation that spells no special token, if an outline takes it."""
        outline = self._outline_of(roles) if len(roles) <= MOST_MESSAGES else None
        return outline.filled(contents) if outline and outline.takes(contents, all_contents) else None

    @functools.cached_property
    def _watched(self) -> tuple[Renderer, WatchingSandbox]:
        sandbox = WatchingSandbox()
        return self._renderer.in_sandbox(sandbox), sandbox

    def _make_outline(self, roles: Roles) -> _Outline | None:
        watched, sandbox = self._watched
        sandbox.conditions = Conditions(absent=set(self._absent))
        stand_ins = [stand_in(number) for number in range(len(roles))]
        samples = [trial_text(number) + _ESCAPED_BY_SOME for number in range(len(roles))]
        try:
            watched.render(_conversation(roles, stand_ins))
            outline = _outline_from(self._write(_conversation(roles, stand_ins)), len(roles), sandbox.conditions)
            # The watch cannot see that a text is escaped, as under Jinja's autoescape.
            return (
                outline if outline and outline.filled(samples) == self._write(_conversation(roles, samples)) else None
            )
        except BadRecordError:
            return None


def _conversation(roles: Roles, contents: list[str]) -> Conversation:
    return Conversation([{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)])


def _outline_from(example: Example, message_count: int, conditions: Conditions) -> _Outline | None:
    """Cut the example of some stand-ins at each of those, and at each end of a trained span."""
    text = example.text
    found = {match.start(): match for match in STAND_IN.finditer(text)}
    span_ends = {end for span in example.trained for end in span}
    cuts = sorted({0, len(text), *span_ends, *found, *(match.end() for match in found.values())})
    stretches: list[str] = []
    gaps = []
    for start, end in itertools.pairwise(cuts):
        if match := found.get(start):
            if match.end() != end or number_of(match[0]) >= message_count:
                return None
            trim = _TRIMS[match[0].startswith(LEADING), match[0].endswith(TRAILING)]
            gaps.append(_Gap(len(stretches), number_of(match[0]), trim))
        stretches.append("" if match else text[start:end])
    messages = [gap.message for gap in gaps]
    if any(messages.count(message) > _MOST_COPIES for message in messages):
        return None
    trained = [(cuts.index(start), cuts.index(end)) for start, end in example.trained]
    return _Outline(stretches, gaps, trained, number_of(example.prose), conditions)
