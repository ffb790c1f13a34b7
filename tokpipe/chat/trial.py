"""Trying a template out on a conversation whose messages are known, to learn what it does with any other."""

from typing import NamedTuple

from tokpipe.chat.messages import ASSISTANT, SYSTEM, USER, Conversation, Message, as_parts, text_of
from tokpipe.chat.rendering import RefusedError, Renderer, Rendering

_ROLES = [
    [SYSTEM, USER, ASSISTANT, USER, ASSISTANT],
    [USER, ASSISTANT, USER, ASSISTANT],
    [SYSTEM, USER, ASSISTANT],
    [USER, ASSISTANT],
]
_TOOL = {
    "type": "function",
    "function": {"name": "now", "description": "The time.", "parameters": {"type": "object", "properties": {}}},
}


class Trial(NamedTuple):
    conversation: Conversation
    rendering: Rendering

    @property
    def needs_parts(self) -> bool:
        """Whether the template writes content only if that is a list of parts, as some for images do."""
        return isinstance(self.conversation.messages[0]["content"], list)

    def written_roles(self) -> set[str]:
        return {one["role"] for one in self.conversation.messages if text_of(one) in self.rendering.text}

    def roles_with_parts(self, renderer: Renderer) -> set[str]:
        """Return the roles whose messages give the same text when each is cut into two parts."""
        roles = set()
        for role in self.written_roles():
            messages = [_in_two_parts(one) if one["role"] == role else one for one in self.conversation.messages]
            other = _tried(renderer, Conversation(messages, self.conversation.tools))
            if other and other.rendering.text == self.rendering.text:
                roles.add(role)
        return roles


def trial_text(number: int) -> str:
    """Return what a message of a trial says: digits, which few templates would change."""
    return f"9{number}7{number}53"


def trial_of(renderer: Renderer) -> Trial | None:
    """Return the fullest trial that a template takes."""
    for tools in (None, [_TOOL]):
        for roles in _ROLES:
            messages = [{"role": role, "content": trial_text(number)} for number, role in enumerate(roles)]
            in_parts = [message | {"content": as_parts([text_of(message)])} for message in messages]
            tried = (_tried(renderer, Conversation(form, tools)) for form in (messages, in_parts))
            if taken := [trial for trial in tried if trial]:
                return next((trial for trial in taken if trial.written_roles()), taken[0])
    return None


def _tried(renderer: Renderer, conversation: Conversation) -> Trial | None:
    try:
        return Trial(conversation, renderer.render(conversation))
    except RefusedError:
        return None


def _in_two_parts(message: Message) -> Message:
    text = text_of(message)
    return message | {"content": as_parts([text[:3], text[3:]])}
