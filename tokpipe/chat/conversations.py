"""Writing conversations as examples, with one chat template."""

from collections.abc import Mapping

import jinja2

from tokpipe.chat.control_tokens import ControlTokens
from tokpipe.chat.messages import (
    ASSISTANT,
    Conversation,
    Message,
    Plain,
    as_parts,
    other_forms,
    parts_of,
    says_something,
    text_of,
)
from tokpipe.chat.omissions import lacks_calls, lacks_messages, omissions
from tokpipe.chat.outlines import Outlines
from tokpipe.chat.rendering import PastLimitError, RefusedError, Renderer, Rendering
from tokpipe.chat.trained import MaskFinder
from tokpipe.chat.trial import trial_of
from tokpipe.chat.turns import Span, Turns, UncertainError
from tokpipe.corpus import signs
from tokpipe.corpus.chunks import BadRecordError, Example
from tokpipe.errors import UsageError
from tokpipe.settings.examples import ALL_TOKENS, DEFAULT_DATE, LAST_TURN, Examples
from tokpipe.tokenizer import Tokenizer, engine_of

_REMEDY = "give --chat-template with {% generation %} tags around what the model writes, or --loss all"


class ConversationWriter:
    """Making one tries its template out, and raises UsageError if no conversation could be written with that."""

    def __init__(self, source: str, variables: Mapping[str, str], settings: Examples, tokenizer: Tokenizer) -> None:
        title = f"The chat template {settings.chat_template or f'of {tokenizer.name}'}"
        try:
            self._renderer = Renderer(source, variables, settings.chat_date or DEFAULT_DATE)
            self.trial = trial_of(self._renderer)
            self._roles_with_parts = self.trial.roles_with_parts(self._renderer) if self.trial else set()
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(f"{title} is not valid Jinja, on line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError):
            raise UsageError(f"{title} cannot be compiled. Check how its blocks are nested.") from None
        except PastLimitError as error:
            raise UsageError(f"{title} cannot be used: on a short conversation, {error}. Mend it.") from None

        self._loss = settings.loss
        self._special_tokens = tuple(engine_of(tokenizer).vocabulary.special)
        trial_text = self.trial.rendering.text if self.trial else ""
        self.control = ControlTokens(engine_of(tokenizer), source + trial_text)
        self._needs_parts = self.trial is not None and self.trial.needs_parts
        self.mask_finder = None
        try:
            if self.trial:
                self.mask_finder = MaskFinder(self._renderer, self.trial, self.control, variables.get("eos_token"))
        except (UncertainError, PastLimitError) as error:
            if self._loss != ALL_TOKENS:
                raise UsageError(f"{title} gives no certain loss mask, as {error}. To go on, {_REMEDY}.") from None
        header_rests = self.mask_finder.header_rests if self.mask_finder else ()
        self._outlines = Outlines(self._renderer, self.write, absent=header_rests)

    def write_plain(self, plain: Plain) -> Example | None:
        """Return what `write` would, if the fast path can tell."""
        roles, contents = plain
        said = "\0".join(contents)
        if self._needs_parts or self.control.may_be_spelled_in(said):
            return None
        return self._outlines.example_of(roles, contents, said)

    def write(self, conversation: Conversation, *, allow_special: bool = False) -> Example:
        """Make an example by running the template, or raise BadRecordError."""
        for message in conversation.messages:
            self._settle_parts(message)
        wanted = self._wanted_turns(conversation)
        conversation, rendering, turns = self._render(conversation)
        text = rendering.text
        trained = [(0, len(text))] if turns is None else _spans_of(wanted, turns)
        if not trained or not text:
            raise BadRecordError("there is nothing to train on: the chat template leaves it out")

        found = omissions(conversation, text, turns)
        lacks_turns = turns is not None and not turns.keys() >= set(wanted)
        if lacks_turns or lacks_messages(conversation, text):
            found.append(signs.MESSAGES_LEFT_OUT)
        if turns and self._has_unended_call(conversation, text, turns):
            found.append(signs.UNENDED_CALL)
        as_text = []
        if not allow_special and self.control.are_spelled_in(list(conversation)):
            as_text = self.control.places_of_spelled(conversation, text, self._text_of)
            spelling = [*conversation.messages, conversation.tools]
            found += [signs.SPELLED_IN_MESSAGE for one in spelling if self.control.are_spelled_in(one)]
        if not allow_special:
            self.control.refuse_forged(conversation, text, as_text, self._text_of)
        return Example(text, trained, as_text, found, prose=text_of(conversation.messages[wanted[-1]]))

    def _text_of(self, conversation: Conversation) -> str:
        return self._renderer.render(conversation).text

    def _has_unended_call(self, conversation: Conversation, text: str, turns: Turns) -> bool:
        """Return whether a turn with a tool call ends neither as the trial does, nor with a special token."""
        ending = self.mask_finder.ending.strip() if self.mask_finder else ""
        for number, spans in turns.items():
            if "tool_calls" in conversation.messages[number]:
                turn = text[slice(*spans[-1])].rstrip()
                if not turn.endswith(ending) and not turn.endswith(self._special_tokens):
                    return True
        return False

    def _wanted_turns(self, conversation: Conversation) -> list[int]:
        """Return the numbers of the messages that are to be trained on."""
        messages = conversation.messages
        if self._loss == ALL_TOKENS:
            wanted = list(range(len(messages)))
        else:
            wanted = [
                n for n, message in enumerate(messages) if message["role"] == ASSISTANT and message.get("weight") != 0
            ]
        if not wanted:
            with_weight = " with a weight above 0" if conversation.assistant_turns() else ""
            raise BadRecordError(f"there is nothing to train on: it has no assistant message{with_weight}")
        if self._loss == LAST_TURN:
            wanted = wanted[-1:]
        for number in wanted:
            if says_something(messages[number]):
                return wanted
        raise BadRecordError(f"there is nothing to train on: message {wanted[-1] + 1} is empty")

    def _render(self, conversation: Conversation) -> tuple[Conversation, Rendering, Turns | None]:
        """Render a conversation as it is; or if that is refused, with its tool calls in a form that is taken."""
        try:
            rendering = self._renderer.render(conversation)
        except RefusedError:
            for other in other_forms(conversation):
                try:
                    rendering = self._renderer.render(other)
                except RefusedError:
                    continue
                turns = self._turns(other, rendering)
                if not lacks_calls(other, rendering.text, turns):
                    return other, rendering, turns
            raise
        return conversation, rendering, self._turns(conversation, rendering)

    def _turns(self, conversation: Conversation, rendering: Rendering) -> Turns | None:
        if self._loss == ALL_TOKENS:
            return None
        try:
            if self.mask_finder is None:
                raise UncertainError("it refuses the plain conversations that its headers would be learned from")
            return self.mask_finder.find(conversation, rendering)
        except UncertainError as error:
            raise BadRecordError(f"the chat template gives it no certain loss mask, as {error} ({_REMEDY})") from None

    def _settle_parts(self, message: Message) -> None:
        """Join a message's text parts, unless the template takes parts, and they cannot join into a special token."""
        parts = parts_of(message) if type(message.get("content")) is list else None
        if parts is not None:
            may_forge = len(parts) > 1 and self.control.pattern.search("".join(map(str.strip, parts)))
            if may_forge or message["role"] not in self._roles_with_parts:
                message["content"] = "".join(parts)
        if self._needs_parts and type(message.get("content")) is str:
            message["content"] = as_parts([message["content"]])


def _spans_of(wanted: list[int], turns: Turns) -> list[Span]:
    return [span for number in wanted for span in turns.get(number, ()) if span[0] < span[1]]
