"""The trained text of each assistant turn: from the end of its header through the token that ends it.

What a template's headers and endings look like is learned from its trial. A way of finding turns is used only if it
gives just the assistant's messages of that.
"""

import re
from typing import NamedTuple

from tokpipe.chat.control_tokens import ControlTokens
from tokpipe.chat.messages import ASSISTANT, USER, Conversation, Message, text_of
from tokpipe.chat.rendering import Renderer, Rendering
from tokpipe.chat.trial import Trial
from tokpipe.chat.turns import ByLoop, ByPrefixes, ByTags, TurnFinder, Turns, UncertainError, text_in

# What two texts are compared by, so that they never part within a token or a word.
_ATOM = re.compile(r"<[^<>\s]*>|\[[^\[\]\s]*\]|\w+|.", re.DOTALL)
_NOT_BLANK = re.compile(r"\S")


class _Frame(NamedTuple):
    """What a template has written around an assistant's message."""

    prompt: str  # the generation prompt that the turn answers
    before: str
    after: str


class _Way:
    """Finds the trained text by one way of finding turns. Making it raises UncertainError if that fails the trial."""

    def __init__(self, finder: TurnFinder, trial: Trial, control: ControlTokens, eos: str | None) -> None:
        self._finder = finder
        self._control = control
        self._eos = eos
        turns = finder.find(*trial)
        frames = self._frames_of(trial, turns)
        self._has_prompt = any(frame.prompt.strip() for frame in frames)
        self._headers = self._headers_of(frames)
        self._overhang = self._overhang_of(trial, turns, frames[0])
        self._ends_with_token = all(control.pattern.search(frame.after) for frame in frames)
        self.ending = self._check(trial)  # what follows the last message in its trained text

    def find(self, conversation: Conversation, rendering: Rendering) -> Turns:
        """Return the trained text of each assistant turn, or raise UncertainError."""
        text = rendering.text
        turns = self._finder.find(conversation, rendering)
        last_message = len(conversation.messages) - 1
        for number, spans in turns.items():
            start, end = spans[0]
            spans[0] = (min(end, self._past_header(conversation, number, text, start)), end)
            start, end = spans[-1]
            if self._overhang or not self._ends_with_token or (number == last_message and end < len(text)):
                spans[-1] = (start, self._end_of_turn(text, end))
        return turns

    def header_rests(self) -> set[str]:
        """Return what a message may start with that would then count as more of the header before it."""
        shortest = min(self._headers, key=len, default="")
        return {header.removeprefix(shortest).strip() for header in self._headers} - {""}

    def _past_header(self, conversation: Conversation, number: int, text: str, start: int) -> int:
        """Return where a turn's header ends, given where the template has begun the turn."""
        follows_user = number > 0 and conversation.messages[number - 1]["role"] == USER
        for header in self._headers:
            # Mistral's turns have no header. But under such a template, one after a tool's result may.
            if text.startswith(header, start) and (header or follows_user):
                return start + len(header)
        if not self._headers:  # generation tags leave it out
            return start
        if number == 0:
            end = self._past_first_header(conversation, text, start)
        else:
            end = self._past_own_prompt(conversation.first(number), text, start)
        if end is None:
            raise UncertainError(f"it does not start message {number + 1} with the assistant's header")
        return end

    def _past_first_header(self, conversation: Conversation, text: str, start: int) -> int | None:
        """Along with the first message, Llama 3's template writes the BOS, and SmolLM2's a whole system turn."""
        message_start = self._finder.start_of_first_message(conversation, text)
        for header in filter(None, self._headers):
            if (place := text.rfind(header, start, message_start)) >= 0:
                return place + len(header)
        return None if text[start:message_start].strip() else start

    def _past_own_prompt(self, before: Conversation, text: str, start: int) -> int | None:
        """Go by the generation prompt of this very turn. DeepSeek's is another after a tool's result."""
        prompt = self._finder.generation_prompt(before)
        header = _filled_in(prompt.text, text[start : _past_blanks(text, start) + 2 * len(prompt.text)])
        if not header:
            has_none = (self._has_prompt and not prompt.is_added) or ("" in self._headers and not prompt.text.strip())
            return start if has_none else None
        # A prompt may go on into a block, as with <think>, that the turn lacks. Any other difference is a doubt.
        rest = prompt.text.strip().removeprefix(header.strip()).lstrip()
        is_block = rest.startswith("<") and not self._control.pattern.match(rest)
        return start + len(header) if not rest or is_block else None

    def _end_of_turn(self, text: str, end: int) -> int:
        """Return where a turn ends, given where the template has left its message."""
        if self._overhang and text.endswith(self._overhang, 0, end):
            return end - len(self._overhang)
        following = _past_blanks(text, end)
        token = self._control.pattern.match(text, following)
        next_headers = tuple(filter(None, map(str.strip, self._headers)))
        if token is None or text.startswith(next_headers, following):
            return end
        if token[0] == self._eos and not text[token.end() :].strip():  # as Phi-3's writes after all messages
            return len(text)
        # GLM's has no token for the end, so that of the next role ends a turn.
        return end if self._ends_with_token else token.end()

    # Learning from the trial.

    def _frames_of(self, trial: Trial, turns: Turns) -> list[_Frame]:
        conversation, rendering = trial
        frames = []
        for number, spans in turns.items():
            turn = rendering.text[spans[0][0] : spans[-1][1]]
            before, content, after = turn.partition(text_of(conversation.messages[number]))
            if content:
                prompt = self._finder.generation_prompt(conversation.first(number))
                frames.append(_Frame(prompt.text, before, after))
        if not frames:
            raise UncertainError("it writes no assistant message as it is, one at a time")
        return frames

    def _headers_of(self, frames: list[_Frame]) -> list[str]:
        """Return the texts that a turn's header may be, longest first."""
        if isinstance(self._finder, ByTags):
            headers = {_filled_in(frame.prompt, frame.before) for frame in frames} - {""}
        elif self._has_prompt:
            headers = {_header_of(frame) for frame in frames}
            headers |= {frame.prompt for frame in frames if frame.prompt.strip()}
        else:
            befores = [frame.before if frame.before.strip() else "" for frame in frames]
            shortest = min(befores, key=len)
            headers = {shortest} if all(before.startswith(shortest) for before in befores) else set(befores)
        return sorted(headers, key=lambda header: (-len(header), header))

    def _overhang_of(self, trial: Trial, turns: Turns, frame: _Frame) -> str:
        """Return the user's header, if the template writes that along with the assistant turn before it."""
        conversation, rendering = trial
        number, spans = next(iter(turns.items()))
        if isinstance(self._finder, ByTags) or number + 1 == len(conversation.messages):
            return ""
        if not rendering.text[spans[-1][1] :].lstrip().startswith(text_of(conversation.messages[number + 1])):
            return ""
        token = self._control.pattern.search(frame.after)
        return frame.after[token.end() if token else 0 :].lstrip()

    def _check(self, trial: Trial) -> str:
        """Make sure that the trial's trained text has the assistant's messages and no others. Return its ending."""
        conversation, rendering = trial
        turns = self.find(conversation, rendering)
        trained = {number: text_in(spans, rendering.text) for number, spans in turns.items()}
        for number, message in enumerate(conversation.messages):
            if not _is_trained_as_it_should_be(message, trained.get(number, ""), "".join(trained.values()), rendering):
                raise UncertainError("it does not keep the assistant's messages apart from the others")
        return trained[max(trained)].rpartition(text_of(conversation.messages[max(trained)]))[2]


class MaskFinder:
    """Finds the trained text by the first way that is certain of it. Making it raises UncertainError if none can be."""

    def __init__(self, renderer: Renderer, trial: Trial, control: ControlTokens, eos: str | None) -> None:
        self._ways = []
        doubts = []
        for finder in (ByTags, ByLoop, ByPrefixes):
            try:
                self._ways.append(_Way(finder(renderer), trial, control, eos))
            except UncertainError as error:
                doubts.append(error)
        if not self._ways:
            raise doubts[-1]
        self.ending = self._ways[0].ending
        self.header_rests = {rest for way in self._ways for rest in way.header_rests()}

    def find(self, conversation: Conversation, rendering: Rendering) -> Turns:
        doubts = []
        for way in self._ways:
            try:
                return way.find(conversation, rendering)
            except UncertainError as error:
                doubts.append(str(error))
        raise UncertainError(doubts[0])


def _past_blanks(text: str, start: int) -> int:
    found = _NOT_BLANK.search(text, start)
    return found.start() if found else len(text)


def _filled_in(prompt: str, turn: str) -> str:
    """Return as much of the start of a turn as a generation prompt has too, or "" if that is only white space."""
    header = turn[: len(turn) - len(turn.lstrip())]
    atoms = zip(_ATOM.findall(prompt.lstrip()), _ATOM.findall(turn.lstrip()), strict=False)
    for in_prompt, in_turn in atoms:
        if in_prompt != in_turn:
            break
        header += in_turn
    return header if header.strip() else ""


def _header_of(frame: _Frame) -> str:
    """Return what the generation prompt fills in; or all before the message, if the prompt names the role otherwise.

    The latter is so where the prompt has `<s>bot:` and the turn `<s>assistant:`.
    """
    header = _filled_in(frame.prompt, frame.before)
    is_whole_prompt = header.strip() == frame.prompt.strip()
    if not is_whole_prompt and (not header or frame.before[len(header) :].lstrip()[:1].isalpha()):
        return frame.before if frame.before.strip() else ""
    return header


def _is_trained_as_it_should_be(message: Message, own: str, all_trained: str, rendering: Rendering) -> bool:
    content = text_of(message)
    if message["role"] != ASSISTANT:
        return content not in all_trained
    return own.count(content) == rendering.text.count(content)
