"""Noting what a template has left out of a conversation, or has garbled. Most do so without a word."""

import json
import re
from typing import Any

from tokpipe.chat.messages import REASONING, Conversation, function_of, text_of
from tokpipe.chat.turns import Turns, text_in
from tokpipe.corpus import signs

_SAMPLE = 40  # characters
_WORDS = re.compile(r"\w+(?: \w+)*")


def lacks_messages(conversation: Conversation, text: str) -> bool:
    return not all(_is_written(text_of(message), text) for message in conversation.messages)


def omissions(conversation: Conversation, text: str, turns: Turns | None) -> list[str]:
    """Return the kinds of sign that a text shows of its conversation's tools, tool calls and reasoning."""
    found = []
    if any(str(function_of(tool).get("name", "")) not in text for tool in conversation.tools or ()):
        found.append(signs.TOOLS_LEFT_OUT)
    if lacks_calls(conversation, text, turns):
        found.append(signs.CALLS_LEFT_OUT)
    if any(_is_quoted(call, text) for message in conversation.messages for call in message.get("tool_calls", ())):
        found.append(signs.ARGUMENTS_QUOTED)
    # That of earlier turns is left out on purpose, as the model will not see it either.
    if not _is_written(conversation.messages[-1].get(REASONING, ""), text):
        found.append(signs.REASONING_LEFT_OUT)
    return found


def _is_quoted(call: Any, text: str) -> bool:
    arguments = function_of(call).get("arguments")
    return isinstance(arguments, str) and '"' in arguments and json.dumps(arguments, ensure_ascii=False) in text


def lacks_calls(conversation: Conversation, text: str, turns: Turns | None) -> bool:
    """Return whether the name of a tool that is called is missing from its turn, or without turns from the text."""
    for number, message in enumerate(conversation.messages):
        if calls := message.get("tool_calls"):
            turn = text_in(turns[number], text) if turns and number in turns else text
            names = [function_of(call)["name"] for call in calls]
            if any(turn.count(name) < names.count(name) for name in names):
                return True
    return False


def _is_written(content: str, text: str) -> bool:
    """Return whether a text has words from either end of a message, which a template may trim, cut up or escape."""
    if content[-_SAMPLE:] in text:
        return True
    ends = (content[:_SAMPLE], content[-_SAMPLE:])
    return any(max(_WORDS.findall(end), key=len, default="") in text for end in ends)
