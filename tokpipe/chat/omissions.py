"""Noting what a template has left out of a conversation, or has garbled. Most do so without a word."""

import json

from tokpipe.chat.messages import REASONING, Conversation, function_of, says_something, text_of
from tokpipe.chat.turns import Turns
from tokpipe.corpus import signs

_SAMPLE = 40  # characters


def omissions(conversation: Conversation, text: str, turns: Turns | None, written: set[str]) -> list[str]:
    """Return the kinds of sign that a conversation's text shows. A trial has shown that some roles are `written`."""
    found = []
    messages = conversation.messages
    for message in messages:
        if message["role"] not in written and _sample(text_of(message)) not in text:
            found.append(signs.MESSAGES_LEFT_OUT)
    if turns is not None and any(number not in turns for number in conversation.assistant_turns()):
        found.append(signs.MESSAGES_LEFT_OUT)
    if conversation.tools and any(str(function_of(tool).get("name", "")) not in text for tool in conversation.tools):
        found.append(signs.TOOLS_LEFT_OUT)
    if any(len(message) > 2 or "content" not in message for message in messages):
        found += _of_calls_and_reasoning(conversation, text, turns)
    return list(dict.fromkeys(found))


def _of_calls_and_reasoning(conversation: Conversation, text: str, turns: Turns | None) -> list[str]:
    found = []
    if lacks_calls(conversation, text, turns):
        found.append(signs.CALLS_LEFT_OUT)
    for message in conversation.messages:
        for call in message.get("tool_calls", ()):
            arguments = function_of(call).get("arguments")
            if isinstance(arguments, str) and '"' in arguments and json.dumps(arguments, ensure_ascii=False) in text:
                found.append(signs.ARGUMENTS_QUOTED)
    # That of earlier turns is left out on purpose, as the model will not see it either.
    last = conversation.messages[-1]
    if says_something(last) and _sample(last.get(REASONING, "")) not in text:
        found.append(signs.REASONING_LEFT_OUT)
    return found


def lacks_calls(conversation: Conversation, text: str, turns: Turns | None) -> bool:
    """Return whether the name of a tool that is called is missing from its turn, or without turns from the text."""
    for number, message in enumerate(conversation.messages):
        if calls := message.get("tool_calls"):
            turn = "".join(text[start:end] for start, end in turns[number]) if turns and number in turns else text
            names = [function_of(call)["name"] for call in calls]
            if any(turn.count(name) < names.count(name) for name in names):
                return True
    return False


def _sample(content: str) -> str:
    """Return a bit of a message that is in the text even if the template trims the message, or writes it as JSON."""
    return json.dumps(content.strip()[:_SAMPLE], ensure_ascii=False)[1:-1].partition("\\")[0]
