"""Three ways to find the text that a template has written for each assistant message.

None searches the text for a header or a message, so nothing that a message says can pass for a turn.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from tokpipe.chat.messages import ASSISTANT, Conversation, text_of
from tokpipe.chat.rendering import RefusedError, Renderer, Rendering

Span = tuple[int, int]  # a start and an end, in characters
Turns = dict[int, list[Span]]  # by the number of an assistant message. One that the template leaves out has no entry

_OTHER_CONTENT = "0"


def text_in(spans: list[Span], text: str) -> str:
    return "".join(text[start:end] for start, end in spans)


class UncertainError(Exception):
    """A mask cannot be found for certain. The message says why."""


class Prompt(NamedTuple):
    """What a template writes after a conversation's messages, when it is to start the assistant's turn."""

    text: str
    is_added: bool  # whether asking for it makes a difference. DeepSeek's adds nothing after a tool's result


class TurnFinder(ABC):
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer

    @abstractmethod
    def find(self, conversation: Conversation, rendering: Rendering) -> Turns:
        """Return each assistant turn with its header, or raise UncertainError."""

    def generation_prompt(self, conversation: Conversation) -> Prompt:
        plain = self._render(conversation)
        prompt = self._render(conversation, add_generation_prompt=True).text
        start = min(_shared_length(plain.text, prompt), self._end_of_messages(plain))
        return Prompt(prompt[start:], is_added=prompt != plain.text)

    def start_of_first_message(self, conversation: Conversation, text: str) -> int:
        """Return how much of a conversation's text comes before all that its first message says."""
        first, *others = conversation.messages
        changed = ([{"role": first["role"], "content": content}, *others] for content in ("0", "1"))
        return min(_shared_length(text, self._render(Conversation(one, conversation.tools)).text) for one in changed)

    def _end_of_messages(self, rendering: Rendering) -> int:
        return rendering.passes[-1][0] if rendering.passes else len(rendering.text)

    def _render(self, conversation: Conversation, *, add_generation_prompt: bool = False) -> Rendering:
        try:
            return self._renderer.render(conversation, add_generation_prompt=add_generation_prompt)
        except RefusedError:
            raise UncertainError("it refuses the messages that come before a turn") from None


class ByTags(TurnFinder):
    """The template says itself what the model writes, in `{% generation %}` blocks."""

    def find(self, conversation: Conversation, rendering: Rendering) -> Turns:
        places = rendering.tag_places
        spans = [(start, end) for start, end in zip(places[::2], places[1::2], strict=False) if start < end]
        numbers = conversation.assistant_turns()
        if len(spans) == len(numbers):
            return {number: [span] for number, span in zip(numbers, spans, strict=True)}
        turns: Turns = {}
        for number, (start, _) in _passes_of(conversation, rendering).items():
            if number in numbers:
                turns[number] = [span for span in spans if span[0] >= start]
        for number, later in zip(turns, list(turns)[1:], strict=False):
            turns[number] = [span for span in turns[number] if span not in turns[later]]
        if list(turns) != numbers or not all(turns.values()):
            raise UncertainError("its generation tags are not around each assistant turn")
        return turns


class ByLoop(TurnFinder):
    """A message's text is what the template writes while its loop is at that message, however it rewrites that."""

    def find(self, conversation: Conversation, rendering: Rendering) -> Turns:
        messages = conversation.messages
        passes = _passes_of(conversation, rendering)
        turns = {number: [span] for number, span in passes.items() if messages[number]["role"] == ASSISTANT}
        if len(passes) < len(messages):
            self._check_the_others(conversation, rendering, passes, turns)
        return turns

    def _check_the_others(
        self, conversation: Conversation, rendering: Rendering, passes: dict[int, Span], turns: Turns
    ) -> None:
        """Make sure that no message without text of its own is in an assistant turn, by changing what it says.

        Templates move the first messages around, which is tried beforehand, once for all conversations.
        """
        messages = conversation.messages
        first_turn = conversation.assistant_turns()[0]
        others = [number for number in range(first_turn, len(messages)) if number not in passes]
        if not others:
            return
        changed_messages = list(messages)
        for number in others:
            changed_messages[number] = messages[number] | {"content": text_of(messages[number]) + _OTHER_CONTENT}
        changed = Conversation(changed_messages, conversation.tools)
        other = self._render(changed)
        if other.text == rendering.text:
            return
        other_passes = _passes_of(changed, other)
        has_same_turns = all(
            rendering.text[slice(*passes[number])] == other.text[slice(*other_passes.get(number, (0, 0)))]
            for number in turns
        )
        if not has_same_turns or any(messages[number]["role"] == ASSISTANT for number in others):
            raise UncertainError(f"it writes message {others[0] + 1} along with another")


class ByPrefixes(TurnFinder):
    """A message's text is what it adds to that of the messages before, if the template rewrites none of those."""

    def find(self, conversation: Conversation, rendering: Rendering) -> Turns:
        turns = {}
        for number in conversation.assistant_turns():
            before = self._render(conversation.first(number)).text
            through = self._render(conversation.first(number + 1)).text
            if not through.startswith(before) or not rendering.text.startswith(through):
                raise UncertainError("it rewrites earlier turns, and has no loop that writes one message at a time")
            if through != before:
                turns[number] = [(len(before), len(through))]
        return turns

    def _end_of_messages(self, rendering: Rendering) -> int:
        return len(rendering.text)


def _shared_length(first: str, second: str) -> int:
    differences = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


def _passes_of(conversation: Conversation, rendering: Rendering) -> dict[int, Span]:
    """Return the text of each pass through a loop that was at a message and wrote more than white space."""
    numbers = {id(message): number for number, message in enumerate(conversation.messages)}
    text = rendering.text
    passes = {}
    start = 0
    number = None
    for end, item in rendering.passes:
        if number is not None and start < end and not (text[start].isspace() and text[start:end].isspace()):
            if number in passes and conversation.messages[number]["role"] == ASSISTANT:
                raise UncertainError(f"it writes message {number + 1} in two places")
            passes[number] = (start, end)
        start = end
        number = numbers.get(id(item))
    return passes
